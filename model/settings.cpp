// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "settings.h"

#include "planted.h"

#include <ane/error.h>
#include <ane/text.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <functional>

#include <fmt/format.h>

namespace ane::model
{

namespace
{

enum class Use {
	Anytime,
	/// Describes the machine at power-on, or names a file on the host.
	AtStart,
	Injection,
};

struct Codec {
	std::string expected;
	std::function<bool(Settings &, std::string_view)> parse;
	std::function<std::string(const Settings &)> format;
};

struct Option {
	std::string_view key;
	Codec codec;
	Use use = Use::Anytime;
};

std::string describeRange(uint32_t low, uint32_t high)
{
	return "a number from " + std::to_string(low) + " to " + std::to_string(high);
}

Codec number(uint32_t Settings::*field, uint32_t low = 0, uint32_t high = UINT32_MAX)
{
	return { describeRange(low, high),
		 [=](Settings &settings, std::string_view text) {
			 const auto value = toNumber(text, low, high);
			 settings.*field = value.value_or(0);
			 return value.has_value();
		 },
		 [=](const Settings &settings) { return std::to_string(settings.*field); } };
}

Codec numberOrAuto(std::optional<uint32_t> Settings::*field, uint32_t low, uint32_t high)
{
	return { describeRange(low, high) + ", or auto",
		 [=](Settings &settings, std::string_view text) {
			 settings.*field = toNumber(text, low, high);
			 return (settings.*field).has_value() || text == "auto";
		 },
		 [=](const Settings &settings) {
			 const auto &value = settings.*field;
			 return value ? std::to_string(*value) : "auto";
		 } };
}

/// @p names are in the order of the type's values.
template <typename T>
Codec choice(T Settings::*field, const char *names = "0 1")
{
	const std::vector<std::string_view> words = split(names, ' ');

	return { std::string("one of: ") + names,
		 [=](Settings &settings, std::string_view text) {
			 const auto word = std::ranges::find(words, text);
			 if (word != words.end())
				 settings.*field = static_cast<T>(word - words.begin());
			 return word != words.end();
		 },
		 [=](const Settings &settings) {
			 return std::string(words[static_cast<size_t>(settings.*field)]);
		 } };
}

Codec text(std::string Settings::*field, const char *expected,
	   bool (*valid)(std::string_view) = nullptr)
{
	return { expected,
		 [=](Settings &settings, std::string_view value) {
			 settings.*field = value;
			 return !value.empty() && (!valid || valid(value));
		 },
		 [=](const Settings &settings) { return settings.*field; } };
}

/// Stands for the settings whose defaults are harsher than an M1 was to the drivers that ran on it.
Codec behaviour()
{
	return { "one of: strict observed",
		 [](Settings &settings, std::string_view text) {
			 const bool observed = text == "observed";

			 settings.idleLagUs = observed ? 0 : Settings().idleLagUs;
			 settings.oldEventsAllowed = observed;
			 settings.dartsPreset = observed;
			 return observed || text == "strict";
		 },
		 [](const Settings &settings) -> std::string {
			 const bool observed = !settings.idleLagUs && settings.oldEventsAllowed &&
					       settings.dartsPreset;
			 return observed ? "observed" : "strict";
		 } };
}

const std::vector<Option> &options()
{
	using S = Settings;
	constexpr uint32_t hourUs = 3'600'000'000;
	constexpr const char *labels = "labels of power domains joined by +, or none";
	constexpr const char *faults =
		"none no_ready many_channels huge_heap no_table bad_table stall refuse "
		"bad_reply_id bad_reply_length bad_reply_address huge_request odd_request bad_free "
		"endless_requests bad_event_address bad_event_length bad_event_state "
		"bad_event_cookie";
	constexpr const char *commands = "any config load create call terminate destroy";

	static const std::vector<Option> all = {
		{ "job_us", numberOrAuto(&S::jobUs, 0, hourUs) },
		{ "hazards", choice(&S::warnOnly, "stop warn") },
		{ "unmodelled", choice(&S::unmodelledHangs, "stop hang") },
		{ "stray_writes", choice(&S::excuseStrays, "no_excuse excuse") },
		{ "seed", number(&S::seed) },
		{ "notes", number(&S::notes) },
		{ "trace", text(&S::trace, "the name of a file"), Use::AtStart },
		{ "digests", choice(&S::digests) },
		{ "read_ahead", number(&S::readAhead, 0, pageSize) },
		{ "boot_power", choice(&S::onAtBoot, "off on"), Use::AtStart },
		{ "boot_darts", choice(&S::dartsPreset, "reset set_up"), Use::AtStart },
		{ "behaviour", behaviour(), Use::AtStart },
		{ "fifo_depth", number(&S::fifoDepth, 84, 0x1000) },
		{ "fifo_full", choice(&S::fifoStalls, "drop stall") },
		{ "irq_storm", choice(&S::irqStorm) },
		{ "idle_lag_us", number(&S::idleLagUs, 0, 1'000'000) },
		{ "old_events", choice(&S::oldEventsAllowed, "hazard allow") },
		{ "recovery_needs", choice(&S::setsClearHang, "ane_sys sets") },
		{ "retain_registers", choice(&S::retainRegisters) },
		{ "event_id", choice(&S::eventsCarryIndex, "task index") },
		{ "fault_locks_engine", choice(&S::faultLocksEngine) },
		{ "abort", choice(&S::ignoreAbort, "accept ignore") },
		{ "fetch_dart", number(&S::fetchDart, 0, aperture::darts - 1) },
		{ "heap_bytes", numberOrAuto(&S::heapBytes, 0, 32 << 20) },
		{ "boot_requests", numberOrAuto(&S::bootRequests, 1, 64) },
		{ "firmware_us", numberOrAuto(&S::firmwareUs, 0, 5000) },
		{ "late_free", numberOrAuto(&S::lateFree, 0, 1) },
		{ "extra_requests", numberOrAuto(&S::extraRequests, 0, 1) },
		{ "fault_outcome", choice(&S::faultFinishes, "hang finish") },
		{ "rvbar", choice(&S::rvbarClear, "latched clear") },
		{ "fuses", number(&S::fuses, 0, 0x7f), Use::AtStart },
		{ "hang_jobs", number(&S::hangJobs), Use::Injection },
		{ "fault_jobs", number(&S::faultJobs), Use::Injection },
		{ "fault_at_end", number(&S::faultAtEnd), Use::Injection },
		{ "late_finish_us", number(&S::lateFinishUs, 0, hourUs), Use::Injection },
		{ "inject_at", number(&S::injectAt), Use::Injection },
		{ "inject_tasks", number(&S::injectTasks), Use::Injection },
		{ "resume", choice(&S::resume), Use::Injection },
		{ "flood_events", number(&S::floodEvents, 0, 1'000'000), Use::Injection },
		{ "pause_at", number(&S::pauseAt), Use::Injection },
		{ "hold", choice(&S::hold), Use::Injection },
		{ "release", number(&S::release), Use::Injection },
		{ "stick_on", text(&S::stickOn, labels), Use::Injection },
		{ "stick_off", text(&S::stickOff, labels), Use::Injection },
		{ "retain_hang", choice(&S::retainHang), Use::Injection },
		{ "firmware_fault", choice(&S::firmwareFault, faults), Use::Injection },
		{ "firmware_fault_at", choice(&S::firmwareFaultAt, commands), Use::Injection },
		{ "late_reply_us", number(&S::lateReplyUs, 0, hourUs), Use::Injection },
		{ "late_reply_at", choice(&S::lateReplyAt, commands), Use::Injection },
		{ "plant_reset", text(&S::plantReset, planted::tasksSyntax, planted::namesTasks) },
		{ "plant_hang", text(&S::plantHang, planted::tasksSyntax, planted::namesTasks) },
		{ "plant_wrong", text(&S::plantWrong, planted::tasksSyntax, planted::namesTasks) },
		{ "plant_reset_at",
		  text(&S::plantResetAt, planted::registerSyntax, planted::namesRegister) },
		{ "plant_read", text(&S::plantRead, planted::bitsSyntax, planted::namesBits) },
	};
	return all;
}

const Option &findOption(std::string_view key)
{
	std::string known;
	for (const Option &option : options()) {
		if (option.key == key)
			return option;
		known.append(" ").append(option.key);
	}
	throw Error(EINVAL, "unknown model setting '" + printable(key) + "'; there are:" + known);
}

void assign(Settings &settings, std::string_view item, bool running)
{
	const size_t equals = item.find('=');
	const Option &option = findOption(item.substr(0, equals));

	if (running && option.use == Use::AtStart)
		throw Error(EINVAL, "model setting '" + std::string(option.key) +
					    "' can only be given on the command line");
	if (equals == std::string_view::npos ||
	    !option.codec.parse(settings, item.substr(equals + 1)))
		throw Error(EINVAL, "bad model setting '" + printable(item) +
					    "': the value must be " + option.codec.expected);
}

void checkLabels(const Soc &soc, std::string_view key, std::string_view labels)
{
	std::string known = soc.isT8112() ? " none gate" : " none";
	for (const Domain &domain : soc.domains)
		known.append(" ").append(domain.label);

	const std::vector<std::string_view> allowed = split(known, ' ');
	for (const std::string_view label : split(labels, '+')) {
		if (std::ranges::find(allowed, label) == allowed.end())
			throw Error(EINVAL,
				    fmt::format("bad model setting '{}': {} has no domain '{}'; "
						"there are:{}",
						key, soc.name, printable(label), known));
	}
}

Settings checked(const Soc &soc, Settings settings)
{
	checkLabels(soc, "stick_on", settings.stickOn);
	checkLabels(soc, "stick_off", settings.stickOff);
	if (settings.fuses & bit(3))
		throw Error(EINVAL, "bad model setting 'fuses': no revision has bit 3 set");
	return settings;
}

Settings withoutInjections(Settings settings)
{
	const Settings quiet;
	for (const Option &option : options()) {
		if (option.use == Use::Injection)
			option.codec.parse(settings, option.codec.format(quiet));
	}
	return settings;
}

} // namespace

Settings Settings::parse(const Soc &soc, std::string_view text)
{
	Settings settings;
	for (const std::string_view item : split(text, ';'))
		assign(settings, item, false);
	return checked(soc, settings);
}

Settings Settings::changed(const Soc &soc, std::string_view text, const Settings &initial) const
{
	Settings settings = *this;
	for (const std::string_view item : split(text, ';')) {
		if (item == "defaults=1")
			settings = withoutInjections(initial);
		else
			assign(settings, item, true);
	}
	return checked(soc, settings);
}

std::string Settings::get(std::string_view key) const
{
	return findOption(key).codec.format(*this);
}

std::optional<uint32_t> toNumber(std::string_view text, uint32_t low, uint32_t high)
{
	const bool hex = text.starts_with("0x");
	const char *end = text.data() + text.size();
	uint32_t value = 0;
	const auto result = std::from_chars(text.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);

	if (result.ec != std::errc() || result.ptr != end || value < low || value > high)
		return std::nullopt;
	return value;
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
	std::vector<std::string_view> pieces;
	while (!text.empty()) {
		const size_t length = std::min(text.find(separator), text.size());
		if (length)
			pieces.push_back(text.substr(0, length));
		text.remove_prefix(std::min(length + 1, text.size()));
	}
	return pieces;
}

} // namespace ane::model
