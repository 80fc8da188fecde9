// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "progress.h"

#include <fmt/format.h>

#include <unistd.h>

namespace anectl
{

ProgressLine::~ProgressLine()
{
	if (width_ != 0)
		std::fputs(fmt::format("\r{:{}}\r", "", width_).c_str(), stderr);
}

std::function<void(double)> ProgressLine::reporter()
{
	if (!isatty(STDERR_FILENO))
		return {};
	return [this](double done) { show(done); };
}

void ProgressLine::show(double done)
{
	if (Clock::now() < next_)
		return;

	const std::string line =
		fmt::format("\r{}: {:3}%", activity_, static_cast<int>(done * 100));
	std::fputs(line.c_str(), stderr);
	width_ = line.size() - 1;
	next_ = Clock::now() + std::chrono::milliseconds(100);
}

} // namespace anectl
