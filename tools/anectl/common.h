// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the commands that use a device or a program have in common.
#pragma once

#include "command.h"

#include <ane/device.h>

namespace anectl
{

/// The options that choose a device.
class DeviceChoice
{
public:
	void declare(Options &options);
	ane::Device open() const;

private:
	bool simulated_ = false;
	std::string device_;
};

/// The program argument, and the option that says how to read it.
class ProgramChoice
{
public:
	void declare(Options &options);
	/// For a command that takes a model too.
	void declareAny(Options &options);
	void declareOptional(Options &options, const char *help);

	const std::string &path() const { return path_; }
	ane::Program read() const;
	std::variant<ane::Program, ane::Model> readAny() const;

private:
	void declareTileShift(Options &options);

	std::string path_;
	uint32_t tileShift_ = 0;
};

void warn(std::string_view message);

/// Warns of the first few tasks that reach past their buffers.
void warnOfOverreach(const ane::Program &program);

/// Such as "16 KiB" or "1.5 MiB".
std::string sizeText(uint64_t bytes);

/// Such as "41.2 us" or "139 ms".
std::string timeText(std::chrono::nanoseconds time);

/// "h13" or "h14".
std::string generationKey(ane::Generation generation);

/// Such as "1 task" or "2 tasks".
std::string counted(uint64_t count, std::string_view noun);

/// Prints rows in columns, each as wide as its widest cell.
void printTable(const std::vector<std::vector<std::string>> &rows, std::string_view indent = "");

} // namespace anectl
