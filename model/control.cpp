// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "control.h"

#include <ane/error.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <fmt/format.h>

#include <unistd.h>

namespace ane::model
{

namespace
{

constexpr Range counters = { ANE_CONTROL_COUNTERS, ANE_COUNTER_COUNT * sizeof(uint64_t) };

bool inText(uint64_t offset, unsigned size)
{
	return offset >= ANE_CONTROL_TEXT &&
	       offset + size <= ANE_CONTROL_TEXT + ANE_CONTROL_TEXT_SIZE;
}

} // namespace

Control::Control(Chip &chip, const std::string &statsPath)
	: chip_(chip), stats_(statsPath.empty() ? nullptr : createFile(statsPath))
{
}

uint64_t Control::read(uint64_t offset, unsigned size)
{
	uint64_t value = 0;

	if (inText(offset, size)) {
		std::memcpy(&value, &text_[offset - ANE_CONTROL_TEXT], size);
	} else if (counters.contains(offset)) {
		const auto which = static_cast<ane_counter>((offset - counters.base) / 8);
		value = chip_.counter(which) >> 8 * (offset % 8);
	} else if (offset == ANE_CONTROL_ID) {
		value = ANE_CONTROL_ID_VALUE;
	} else if (offset == ANE_CONTROL_SOC) {
		value = chip_.machine().soc().id;
	} else if (offset == ANE_CONTROL_REQUEST) {
		value = refused_;
	}
	return size < 8 ? value & ((1ULL << 8 * size) - 1) : value;
}

void Control::write(uint64_t offset, unsigned size, uint64_t value)
{
	if (inText(offset, size))
		std::memcpy(&text_[offset - ANE_CONTROL_TEXT], &value, size);
	else if (offset == ANE_CONTROL_MARK)
		mark(value);
	else if (offset == ANE_CONTROL_REQUEST)
		serve(value);
}

void Control::serve(uint64_t request)
{
	const std::string text(text_.begin(), std::ranges::find(text_, '\0'));
	std::string answer;

	try {
		if (text.size() == text_.size())
			throw Error(E2BIG, fmt::format("a request may have at most {} characters",
						       text_.size() - 1));
		if (request == ANE_CONTROL_REQUEST_SET)
			chip_.changeSettings(text);
		else if (request == ANE_CONTROL_REQUEST_GET)
			answer = chip_.query(text);
		else
			throw Error(EINVAL, fmt::format("unknown request {}", request));
		refused_ = false;
	} catch (const Error &error) {
		answer = error.what();
		refused_ = true;
	}

	text_.fill('\0');
	answer.copy(text_.data(), text_.size() - 1);
}

Control::Totals Control::totals()
{
	Totals values{};
	for (size_t i = 0; i < values.size(); i++)
		values[i] = chip_.counter(static_cast<ane_counter>(i));
	return values;
}

void Control::mark(uint64_t which)
{
	if (which == ANE_CONTROL_MARK_START) {
		start_ = totals();
		end_.reset();
	} else if (which == ANE_CONTROL_MARK_END) {
		end_ = totals();
		writeStats();
	}
}

void Control::writeStats()
{
	if (!stats_)
		return;

	// In the order of enum ane_counter.
	constexpr std::array names = { "mmio_reads", "mmio_writes",  "tlb_flushes", "jobs",
				       "busy_ns",    "power_cycles", "hazards" };
	static_assert(names.size() == Totals().size());

	const Totals end = end_.value_or(totals());
	std::string json = "{";
	for (size_t i = 0; i < names.size(); i++)
		json += fmt::format("{}\n  \"{}\": {}", i ? "," : "", names[i], end[i] - start_[i]);
	json += "\n}\n";

	std::rewind(stats_.get());
	if (std::fputs(json.c_str(), stats_.get()) < 0 || std::fflush(stats_.get()) ||
	    (ftruncate(fileno(stats_.get()), static_cast<off_t>(json.size())) && errno != EINVAL))
		chip_.machine().note(Error::system(errno, "can't write the statistics").what());
}

} // namespace ane::model
