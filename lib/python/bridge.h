// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The libraries as plain functions, for ane/_native.py and for nothing else. Each returns 0 or an
// errno. ctypes releases the GIL around every call, and needs no build for each Python version.
#pragma once

#include <ane/compiler.h>
#include <ane/device.h>

#include <cerrno>
#include <memory>
#include <variant>

namespace bridge
{

using Arrays = std::vector<ane::DenseArray>;
using Object = std::variant<ane::Device, ane::Program, ane::Network, ane::Buffer, ane::Fence,
			    ane::Model, ane::LoadedModel, ane::CompileOptions, Arrays>;

/// Holds the last message, or the last name that was made up on request.
inline thread_local std::string text;

template <typename Work>
int guarded(Work work) noexcept
{
	try {
		work();
		return 0;
	} catch (const ane::Error &error) {
		text = error.what();
		return error.code();
	} catch (const std::bad_alloc &) {
		text = "out of memory";
		return ENOMEM;
	} catch (const std::exception &error) {
		text = error.what();
		return EIO;
	}
}

template <typename Make>
int create(Object **result, Make make) noexcept
{
	return guarded([&] { *result = std::make_unique<Object>(make()).release(); });
}

inline double seconds(std::chrono::duration<double> time)
{
	return time.count();
}

/// Python numbers a network's inputs and then its outputs.
template <typename Loaded>
auto &tensorOf(Loaded &network, size_t index)
{
	const size_t inputs = network.inputs().size();
	return index < inputs ? network.input(index) : network.output(index - inputs);
}

} // namespace bridge
