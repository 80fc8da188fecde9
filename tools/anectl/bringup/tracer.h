// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "trace.h"

#include <ane/unique_fd.h>

#include <set>

namespace anectl::bringup
{

/// Captures the driver's register accesses in an instance of tracefs, which leaves the user's own
/// tracing alone. Without tracefs it captures nothing.
class Tracer
{
public:
	explicit Tracer(ane::Generation generation);
	Tracer(const Tracer &) = delete;
	Tracer &operator=(const Tracer &) = delete;
	~Tracer();

	/// A step calls these two, in its own process. The driver need not be loaded yet.
	void start() const;
	void stop() const;

	/// Takes what has come since. Returns whether it holds an access unlike all before.
	bool poll();
	Lines lastAccesses() const;

	/// Ends a step's capture. Nothing if the step started none, or if events were lost.
	std::optional<Lines> finish();

private:
	void take(std::string_view line);

	ane::Generation generation_;
	ane::UniqueFd pipe_;
	std::string partial_;
	/// By their place in the order of all CPUs.
	std::map<uint64_t, Access> accesses_;
	std::set<Access> distinct_;
	bool started_ = false;
	bool lost_ = false;
};

} // namespace anectl::bringup
