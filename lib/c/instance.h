// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/device.h>
#include <libane/ane.h>

namespace libane
{

/// What a struct ane_nn really is.
class Instance : public ane_nn
{
public:
	Instance(const ane::Device &device, const ane::Program &program);

	/// These throw EINVAL for a null network or a bad index.
	static Instance &of(ane_nn *nn);
	ane::Tensor &input(uint32_t index);
	ane::Tensor &output(uint32_t index);

	ane::Network &network() { return network_; }
	std::span<std::byte> weights() const { return weights_; }

private:
	ane::Device device_;
	/// Channel 0: the tasks and then the weights, or on M2 the weights alone.
	ane::Buffer image_;
	std::span<std::byte> weights_;
	ane::Network network_;
	std::optional<ane::Buffer> bootstrap_;
};

} // namespace libane
