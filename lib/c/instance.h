// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "fork.h"

#include <ane/device.h>
#include <libane/ane.h>

#include <bitset>
#include <functional>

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

	/// Old callers ignore what a send returns, so if @p write throws, later runs fail too.
	void send(uint32_t index, const std::function<void(ane::Tensor &)> &write);
	void run();
	/// After a run that failed or was refused, no output may pass for its answer.
	void spoilOutputs(const ane::Error &error);
	/// Fills an input that holds no result with NaNs, by which run() can tell that the caller
	/// has since replaced it through chans[].
	void poison(uint32_t index);

	std::span<std::byte> weights() const { return weights_; }

private:
	/// Keeps a child of fork() from a descriptor that it no longer has.
	class ForkWatch;

	void showHandles();

	ane::Device device_;
	/// Channel 0: the tasks and then the weights, or on M2 the weights alone.
	ane::Buffer image_;
	std::span<std::byte> weights_;
	ane::Network network_;
	std::optional<ane::Buffer> bootstrap_;
	std::bitset<TILE_COUNT> poisoned_;
	bool inherited_ = false;
	std::shared_ptr<ane::Heir> watch_;
};

/// Makes every half a NaN.
constexpr std::byte noResult{ 0xff };

void fillWithNans(const ane::Tensor &tensor);

} // namespace libane
