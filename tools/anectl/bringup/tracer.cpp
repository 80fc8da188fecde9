// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tracer.h"

#include "engine.h"

#include <cinttypes>
#include <cstdio>

#include <fcntl.h>
#include <sys/stat.h>

namespace anectl::bringup
{
namespace
{

constexpr const char *instance = "/sys/kernel/tracing/instances/anectl-bringup/";
constexpr std::string_view startMark = "anectl: start";
/// A firmware's boot, the longest of the traced steps, makes a few thousand.
constexpr size_t mostAccesses = 1'000'000;
constexpr size_t mostDistinct = 256;
constexpr size_t lastShown = 16;

bool setTracing(const char *file, std::string_view value)
{
	return writeAttribute(instance + std::string(file), value) == 0;
}

} // namespace

Tracer::Tracer(ane::Generation generation) : generation_(generation)
{
	// A bring-up that was killed has left its own.
	rmdir(instance);
	if (mkdir(instance, 0700) == 0 && setTracing("tracing_on", "0") &&
	    setTracing("trace_clock", "counter"))
		pipe_ = ane::UniqueFd(open((instance + std::string("trace_pipe")).c_str(),
					   O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

Tracer::~Tracer()
{
	pipe_ = {};
	rmdir(instance);
}

void Tracer::start() const
{
	if (setTracing("set_event", ":mod:ane") && setTracing("tracing_on", "1"))
		setTracing("trace_marker", startMark);
}

void Tracer::stop() const
{
	setTracing("tracing_on", "0");
}

/// "TASK-PID [CPU] FLAGS ORDER: ane_reg_read: offset=0x2000c value=0x00002000", or the same
/// of ane_power_read with " window=set" at its end.
void Tracer::take(std::string_view line)
{
	const bool power = line.ends_with(" window=pmgr") || line.ends_with(" window=set");
	const size_t event = line.rfind(power ? ": ane_power_" : ": ane_reg_");
	std::array<char, 6> direction{};
	uint64_t order = 0;
	Access access;

	started_ |= line.ends_with(startMark);
	lost_ |= line.ends_with("EVENTS]") || accesses_.size() == mostAccesses;
	if (event == std::string_view::npos || accesses_.size() == mostAccesses)
		return;

	const std::string rest(line.substr(line.rfind(' ', event) + 1));
	if (std::sscanf(rest.c_str(), "%" SCNu64 ": ane_%*[a-z]_%5[a-z]: offset=%x value=%x",
			&order, direction.data(), &access.offset, &access.value) != 4) {
		lost_ = true;
		return;
	}
	access.write = direction[0] == 'w';
	if (power)
		access.window = line.ends_with("set") ? Window::Set : Window::Pmgr;
	accesses_[order] = access;
	if (distinct_.size() < mostDistinct)
		distinct_.insert(access);
}

bool Tracer::poll()
{
	const size_t known = distinct_.size();
	std::array<char, 16384> block;

	for (ssize_t count = 0; (count = read(pipe_.get(), block.data(), block.size())) > 0;) {
		size_t at = 0;

		partial_.append(block.data(), count);
		for (size_t end = 0; (end = partial_.find('\n', at)) != std::string::npos;
		     at = end + 1)
			take(std::string_view(partial_).substr(at, end - at));
		partial_.erase(0, at);
	}
	return distinct_.size() > known;
}

Lines Tracer::lastAccesses() const
{
	Lines lines;

	for (auto each = accesses_.rbegin(); each != accesses_.rend() && lines.size() < lastShown;
	     ++each)
		if (std::string line = describe(generation_, each->second);
		    lines.empty() || line != lines.front())
			lines.insert(lines.begin(), std::move(line));
	return lines;
}

std::optional<Lines> Tracer::finish()
{
	std::vector<Access> inOrder;

	stop();
	poll();
	if (started_)
		setTracing("set_event", "");
	inOrder.reserve(accesses_.size());
	for (const auto &[order, access] : accesses_)
		inOrder.push_back(access);

	const bool whole = started_ && !lost_;
	accesses_.clear();
	distinct_.clear();
	started_ = lost_ = false;
	return whole ? std::optional(fold(generation_, inOrder)) : std::nullopt;
}

} // namespace anectl::bringup
