// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "json.h"

#include <ane/text.h>

#include <fmt/format.h>

namespace anectl
{
namespace
{

/// A simulated device has 0 for a limit that it does not enforce.
Json limit(uint64_t value)
{
	return value != 0 ? Json(value) : Json();
}

Json limit(std::chrono::milliseconds value)
{
	return limit(static_cast<uint64_t>(value.count()));
}

Json toJson(const ane::Device &device)
{
	const ane::DeviceInfo &info = device.info();
	const ane::Limits &limits = device.limits();
	const ane::DeviceState state = device.state();

	return Json::object({
		{ "name", toString(info) },
		{ "simulated", info.simulated },
		{ "node", info.simulated ? Json() : Json(info.path) },
		{ "chip", info.simulated ? Json() : Json(fmt::format("t{:04x}", info.chip)) },
		{ "generation", info.generation ? Json(generationKey(*info.generation)) : Json() },
		{ "features", Json::object({
				      { "submit", info.submit },
				      { "isolation", info.isolation },
				      { "recovery", info.recovery },
				      { "firmware", info.firmware },
			      }) },
		{ "limits", Json::object({
				    { "buffer_size", limit(limits.bufferSize) },
				    { "pinned_size", limit(limits.pinnedSize) },
				    { "device_pinned_size", limit(limits.devicePinnedSize) },
				    { "buffers", limit(limits.buffers) },
				    { "programs", limit(limits.programs) },
				    { "tasks", limit(limits.tasks) },
				    { "chain_size", limit(limits.chainSize) },
				    { "syncs", limit(limits.syncs) },
				    { "queued_jobs", limit(limits.queuedJobs) },
				    { "timeout_min_ms", limit(limits.minTimeout) },
				    { "timeout_max_ms", limit(limits.maxTimeout) },
				    { "timeout_default_ms", limit(limits.defaultTimeout) },
			    }) },
		{ "state", Json::object({
				   { "powered", state.powered },
				   { "wedged", state.wedged },
				   { "firmware_running", state.firmwareRunning },
				   { "jobs", state.jobs },
				   { "busy_ns", state.busy.count() },
				   { "timeouts", state.timeouts },
				   { "faults", state.faults },
				   { "recoveries", state.recoveries },
				   { "pinned_size", state.pinnedSize },
			   }) },
	});
}

void printIdentity(const ane::DeviceInfo &info)
{
	if (info.simulated) {
		fmt::print("{}, which computes on the CPU\n", toString(info));
		return;
	}
	fmt::print("{} at {}\n", toString(info), ane::printable(info.path));
	printTable(
		{
			{ "Programs", "compiled for " + toString(info.generation.value()) },
			{ "Calls", info.submit ? "RUN and SUBMIT" : "RUN" },
			{ "Clients", info.isolation ? "isolated from each other"
						    : "not isolated from each other" },
			{ "After a hang",
			  info.recovery
				  ? "the engine restarts, if its power can be cycled"
				  : "wedged until its firmware answers; first use blocks sleep" },
		},
		"  ");
}

void printLimits(const ane::Limits &limits, bool simulated)
{
	std::vector<std::vector<std::string>> rows = {
		{ "Buffer", sizeText(limits.bufferSize) },
		{ "Program",
		  fmt::format("{} tasks in {}", limits.tasks, sizeText(limits.chainSize)) },
		{ "Jobs", fmt::format("{} queued for each client, each after up to {} fences",
				      limits.queuedJobs, limits.syncs) },
	};

	if (!simulated) {
		rows.push_back({ "Client", fmt::format("{} in {} buffers, and {} programs",
						       sizeText(limits.pinnedSize), limits.buffers,
						       limits.programs) });
		rows.push_back({ "All clients", sizeText(limits.devicePinnedSize) });
		rows.push_back({ "Deadline", fmt::format("{} by default, from {} to {}",
							 timeText(limits.defaultTimeout),
							 timeText(limits.minTimeout),
							 timeText(limits.maxTimeout)) });
	}
	fmt::print("\nLimits\n");
	printTable(rows, "  ");
}

void printState(const ane::DeviceState &state, bool needsFirmware)
{
	std::vector<std::vector<std::string>> rows = {
		{ "Engine", state.wedged ? "wedged: 'anectl doctor' says what to do" : "ready" },
		{ "Power", state.powered ? "on" : "off until the next job" },
		{ "Jobs", fmt::format("{} in {}", state.jobs, timeText(state.busy)) },
		{ "Failures",
		  fmt::format("{}, {}; recovered {}", counted(state.timeouts, "timeout"),
			      counted(state.faults, "fault"), counted(state.recoveries, "time")) },
		{ "Memory in use", sizeText(state.pinnedSize) },
	};

	if (needsFirmware)
		rows.push_back({ "Firmware", state.firmwareRunning
						     ? "running"
						     : "not running; the next program starts it" });
	fmt::print("\nState\n");
	printTable(rows, "  ");
}

class Info final : public Command
{
public:
	void declare(Options &options) override
	{
		device_.declare(options);
		options.json(json_);
	}

	ExitStatus run() override
	{
		const ane::Device device = device_.open();
		const ane::DeviceInfo &info = device.info();

		if (json_) {
			toJson(device).print();
			return Success;
		}
		printIdentity(info);
		printLimits(device.limits(), info.simulated);
		if (!info.simulated)
			printState(device.state(), info.firmware);
		return Success;
	}

private:
	DeviceChoice device_;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeInfo()
{
	return std::make_unique<Info>();
}

} // namespace anectl
