// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The libraries' way to what the public classes keep from their users.
#pragma once

#include <ane/device.h>

namespace ane
{

struct Handles {
	using DeviceImpl = Device::Impl;
	using BufferImpl = Buffer::Impl;
	using FenceImpl = Fence::Impl;
	using NetworkImpl = Network::Impl;
	using LoadedModelImpl = LoadedModel::Impl;
	using LoadedTensorImpl = LoadedTensor::Impl;

	template <typename Handle>
	static auto &implOf(const Handle &handle)
	{
		return *handle.impl_;
	}

	template <typename Handle, typename Pointer>
	static Handle wrap(Pointer impl)
	{
		return Handle(std::move(impl));
	}

	static Tensor makeTensor(const Program &program, const Tile &tile, Buffer buffer)
	{
		return { program, tile, std::move(buffer) };
	}
};

using DeviceImpl = Handles::DeviceImpl;
using BufferImpl = Handles::BufferImpl;
using FenceImpl = Handles::FenceImpl;
using NetworkImpl = Handles::NetworkImpl;
using LoadedModelImpl = Handles::LoadedModelImpl;
using LoadedTensorImpl = Handles::LoadedTensorImpl;

template <typename Handle>
auto &implOf(const Handle &handle)
{
	return Handles::implOf(handle);
}

} // namespace ane
