// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "kernel.h"

#include <ane/text.h>

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

namespace ane
{
namespace
{

const char *marketingName(uint32_t chip)
{
	switch (chip) {
	case 0x8103:
		return "M1";
	case 0x6000:
		return "M1 Pro";
	case 0x6001:
		return "M1 Max";
	case 0x6002:
		return "M1 Ultra";
	case 0x8112:
		return "M2";
	case 0x6020:
		return "M2 Pro";
	case 0x6021:
		return "M2 Max";
	case 0x6022:
		return "M2 Ultra";
	default:
		return "Apple silicon";
	}
}

std::optional<Device> simulatedByEnvironment()
{
	const char *setting = secure_getenv("ANE_SIM");
	const std::string_view value = setting ? setting : "";

	if (value.empty() || value == "0")
		return {};
	if (value == "1")
		return Device::simulate();
	if (value == "m1" || value == "M1")
		return Device::simulate(Generation::H13);
	if (value == "m2" || value == "M2")
		return Device::simulate(Generation::H14);
	throw Error(EINVAL, fmt::format("ANE_SIM is '{}': set it to 1, m1 or m2 for the simulated "
					"device, or to 0 for the real one",
					printable(value)));
}

void requireRunnable(const DeviceInfo &info, const Program &program)
{
	if (info.generation)
		program.requireGeneration(*info.generation);
}

/// Tile 1 always has a buffer, as under SUBMIT, because a task may enable it and read nothing.
uint64_t roomForConstants(const Program &program)
{
	return std::max<uint64_t>(program.constantsSize(), 1);
}

/// With no constants, the tile is the rest of the buffer.
Constants constantsIn(const Buffer &buffer, uint64_t offset, const Program &program)
{
	const uint64_t size = program.constantsSize();
	return { buffer, { offset, size != 0 ? size : buffer.size() - offset } };
}

/// fork() copies constants up to this size. A child reads larger ones from the program's file.
constexpr uint64_t mostConstantsToCopy = 32 << 20;

Device openKernelDevice(const std::function<Node()> &open)
{
	// A child must not be left with a file that it does not know of.
	const ForkGuard guard;
	return Handles::wrap<Device>(makeHeir<KernelDevice>(open()));
}

} // namespace

std::shared_ptr<const Code> examine(const Program &program)
{
	// The first program builds tables, under locks that a child must not find held.
	const ForkGuard guard;
	return std::make_shared<const Code>(program);
}

Constants loadConstants(const Device &device, const Code &code)
{
	const Program &program = code.program;
	const uint64_t size = program.constantsSize();
	const Buffer buffer = device.allocate(roomForConstants(program));

	program.readConstants(buffer.uncheckedBytes().first(size));
	if (size > mostConstantsToCopy && !code.written[1])
		implOf(buffer).memory().refillAfterFork([program, size](std::span<std::byte> into) {
			std::byte probe{};
			program.readConstants(into.empty() ? std::span(&probe, 1)
							   : into.first(size));
		});
	return constantsIn(buffer, 0, program);
}

std::optional<Generation> defaultTarget()
try {
	return Device::open().info().generation;
} catch (const Error &error) {
	if (error.code() == ENODEV)
		return {};
	throw Error(error.code(), fmt::format("can't tell which chip to compile for, so name the "
					      "target: {}",
					      error.what()));
}

std::string toString(const DeviceInfo &info)
{
	if (!info.simulated)
		return fmt::format("{} (T{:04X})", marketingName(info.chip), info.chip);
	return "simulated " + (info.generation ? toString(*info.generation) : "M1 or M2");
}

Device Device::open(unsigned index)
{
	if (std::optional<Device> simulated = simulatedByEnvironment()) {
		if (index != 0)
			throw Error(ENODEV,
				    fmt::format("there is no engine {}: ANE_SIM is set, and "
						"simulates engine 0 alone",
						index));
		return *simulated;
	}
	return openKernelDevice([&] { return Node::find(index); });
}

Device Device::openNode(const std::string &path)
{
	return openKernelDevice([&] { return Node::open(path); });
}

Device Device::simulate(std::optional<Generation> generation)
{
	return Handles::wrap<Device>(makeSimulatedDevice(generation));
}

std::vector<std::string> Device::nodes()
{
	return Node::paths();
}

const DeviceInfo &Device::info() const
{
	return impl_->info;
}

const Limits &Device::limits() const
{
	return impl_->limits;
}

DeviceState Device::state() const
{
	return impl_->state();
}

int Device::fd() const
{
	return impl_->fd();
}

Buffer Device::allocate(uint64_t size) const
{
	if (size == 0 || size > limits().bufferSize)
		throw Error(
			size == 0 ? EINVAL : E2BIG,
			fmt::format("can't make a buffer of {} bytes: a buffer holds from 1 to {}",
				    size, limits().bufferSize));
	return impl_->allocate(size);
}

Buffer Device::importDmaBuf(int fd) const
{
	return impl_->importDmaBuf(fd);
}

Fence Device::importSyncFile(int fd) const
{
	return impl_->importSyncFile(fd);
}

Network Device::load(const Program &program, Interface interface) const
{
	requireRunnable(info(), program);
	if (interface == Interface::Submit && !info().submit)
		throw Error(EOPNOTSUPP,
			    fmt::format("{}: the {} has no SUBMIT call: use Interface::Run",
					program.name(), toString(info())));

	const auto code = examine(program);
	const auto host = Handles::wrap<Device>(code->understood ? impl_ : impl_->quarantine());
	if (interface == Interface::Submit)
		return makeNetwork(
			host, code, {},
			static_cast<KernelDevice &>(implOf(host)).loadForSubmit(program));

	return makeNetwork(host, code, {}, implOf(host).load(code, loadConstants(host, *code)));
}

Network Device::load(const Program &program, const Buffer &constants, uint64_t offset) const
{
	const uint64_t alignment = constantsAlignment(program.generation());

	requireRunnable(info(), program);
	if (offset % alignment != 0)
		throw Error(
			EINVAL,
			fmt::format(
				"{}: the constants can't start at offset {}: use a multiple of {}",
				program.name(), offset, alignment));
	if (offset > constants.size() || constants.size() - offset < roomForConstants(program))
		throw Error(EINVAL,
			    fmt::format("{}: the constants need {} bytes from offset {}, but "
					"the buffer has {} in all",
					program.name(), roomForConstants(program), offset,
					constants.size()));

	const auto code = examine(program);
	const auto host = Handles::wrap<Device>(code->understood ? impl_ : impl_->quarantine());
	const Constants given = constantsIn(implOf(host).adopt(constants), offset, program);
	return makeNetwork(host, code, given, implOf(host).load(code, given));
}

} // namespace ane
