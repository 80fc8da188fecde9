// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"

#include <ane/inspect.h>
#include <ane/text.h>

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace anectl
{

void DeviceChoice::declare(Options &options)
{
	options.flag("--sim", simulated_, "Use the simulated device, which computes on the CPU");
	options.text("--device", "N|PATH", device_, "The engine's number or node (default: 0)");
}

ane::Device DeviceChoice::open() const
{
	if (simulated_ && !device_.empty())
		throw UsageError("--sim and --device each choose a device: give one of them");
	if (simulated_)
		return ane::Device::simulate();
	if (device_.find('/') != std::string::npos)
		return ane::Device::openNode(device_);

	unsigned index = 0;
	const char *end = device_.data() + device_.size();
	const auto [stop, error] = std::from_chars(device_.data(), end, index);
	if (!device_.empty() && (error != std::errc() || stop != end))
		throw UsageError(fmt::format("--device takes a number such as 0, or a path such as "
					     "/dev/accel/accel0, not '{}'",
					     device_));
	return ane::Device::open(index);
}

void ProgramChoice::declare(Options &options)
{
	options.argument("PROGRAM", path_, "A .hwx or .anec file");
	declareTileShift(options);
}

void ProgramChoice::declareAny(Options &options)
{
	options.argument("FILE", path_, "An .anem model, or a .hwx or .anec program");
	declareTileShift(options);
}

void ProgramChoice::declareOptional(Options &options, const char *help)
{
	options.optionalArgument("FILE", path_, help);
	declareTileShift(options);
}

void ProgramChoice::declareTileShift(Options &options)
{
	options.number(
		"--tile-shift", "N", tileShift_, 1, 20,
		"An .anec file counts sizes in units of 2^N bytes (default: 14 or 9, as fits)");
}

ane::Program ProgramChoice::read() const
{
	return ane::Program::read(path_, { tileShift_ });
}

std::variant<ane::Program, ane::Model> ProgramChoice::readAny() const
{
	return ane::readCompiled(path_, { tileShift_ });
}

void warn(std::string_view message)
{
	fmt::print(stderr, "anectl: warning: {}\n", ane::printable(message));
}

void warnOfOverreach(const ane::Program &program)
{
	constexpr size_t shown = 3;
	const std::vector<ane::Overreach> found = ane::checkExtents(program);

	for (size_t i = 0; i < std::min(found.size(), shown); i++)
		warn(program.name() + ": " + found[i].message);
	if (found.size() > shown)
		warn(fmt::format("and {} more, which 'anectl inspect' lists",
				 found.size() - shown));
}

std::string sizeText(uint64_t bytes)
{
	constexpr std::array units = { "B", "KiB", "MiB", "GiB", "TiB" };
	auto value = static_cast<double>(bytes);
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < units.size(); unit++)
		value /= 1024;
	return fmt::format("{:.4g} {}", value, units[unit]);
}

std::string timeText(std::chrono::nanoseconds time)
{
	constexpr std::array units = { "ns", "us", "ms" };
	auto value = static_cast<double>(time.count());

	for (const char *unit : units) {
		if (value < 999.5)
			return fmt::format("{:.3g} {}", value, unit);
		value /= 1000;
	}
	return value < 100 ? fmt::format("{:.3g} s", value) : fmt::format("{:.0f} s", value);
}

std::string generationKey(ane::Generation generation)
{
	return fmt::format("h{}", static_cast<uint32_t>(generation));
}

std::string counted(uint64_t count, std::string_view noun)
{
	return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void printTable(const std::vector<std::vector<std::string>> &rows, std::string_view indent)
{
	std::vector<size_t> widths;

	for (const auto &row : rows) {
		widths.resize(std::max(widths.size(), row.size()));
		for (size_t i = 0; i < row.size(); i++)
			widths[i] = std::max(widths[i], row[i].size());
	}
	for (const auto &row : rows) {
		std::string line(indent);
		for (size_t i = 0; i < row.size(); i++)
			line += fmt::format("{:{}}  ", row[i], widths[i]);
		line.erase(line.find_last_not_of(' ') + 1);
		fmt::print("{}\n", line);
	}
}

} // namespace anectl
