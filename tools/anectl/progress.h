// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace anectl
{

/// A line on standard error, if that is a terminal and the work takes long. It leaves no trace.
class ProgressLine
{
public:
	explicit ProgressLine(std::string activity) : activity_(std::move(activity)) {}
	ProgressLine(const ProgressLine &) = delete;
	ProgressLine &operator=(const ProgressLine &) = delete;
	~ProgressLine();

	/// Empty if there is no terminal. It must not outlive this object.
	std::function<void(double done)> reporter();

private:
	using Clock = std::chrono::steady_clock;

	void show(double done);

	std::string activity_;
	Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(500);
	size_t width_ = 0;
};

} // namespace anectl
