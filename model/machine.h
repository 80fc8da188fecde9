// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "settings.h"
#include "trace.h"

#include <ane_control.h>
#include <ane_model.h>

namespace ane::model
{

constexpr uint64_t never = ANE_MODEL_NEVER;
constexpr uint64_t microsecond = 1000;
constexpr uint64_t millisecond = 1000 * microsecond;

/// The 24 MHz counter that the engine's timestamps come from.
constexpr uint32_t toTicks(uint64_t time)
{
	return static_cast<uint32_t>(time * 3 / 125);
}

/// What all parts of the chip share: the emulator, the settings, the counters and the reports.
class Machine
{
public:
	Machine(const ane_model_host &host, const Soc &soc, Settings settings);

	const Soc &soc() const { return soc_; }
	Settings &settings() { return settings_; }
	const Settings &settings() const { return settings_; }
	Trace &trace() { return trace_; }
	uint64_t &counter(ane_counter which) { return counters_[which]; }

	/// Samples the clock. Each call from the emulator starts here.
	void enter();
	uint64_t now() const { return now_; }
	/// Changes whenever the guest may have run.
	uint64_t epoch() const { return epoch_; }
	/// Stops the guest's clock until leave(), ahead of work that is slow on the host.
	void freezeTime();
	void leave(uint64_t nextTick, bool engineIrq, bool dartIrq);
	void timerFired() { timer_ = never; }

	bool readRam(uint64_t address, void *data, size_t size) const
	{
		return host_.read_ram(host_.context, address, data, size);
	}
	bool writeRam(uint64_t address, const void *data, size_t size) const
	{
		return host_.write_ram(host_.context, address, data, size);
	}

	/// Ends the run, unless hazards=warn: then the caller goes on to do what silicon does.
	void hazard(std::string_view id, const std::string &what);
	const std::string &lastHazard() const { return lastHazard_; }
	/// Something that the user may want to know, but that is no fault of the driver.
	void note(const std::string &what);
	/// Ends the run, since whatever the model did next would be made up.
	void unmodelled(const std::string &what);
	/// A failure of the model itself, which always ends the run.
	void fail(const std::string &what);

	void startBusy(uint64_t time);
	void endBusy(uint64_t time);
	bool busy() const { return busySince_.has_value(); }
	uint64_t busyTime() const;

private:
	void log(const std::string &text) const;
	void setIrq(unsigned spi, bool &current, bool level) const;

	ane_model_host host_;
	const Soc &soc_;
	Settings settings_;
	Trace trace_;
	std::array<uint64_t, ANE_COUNTER_COUNT> counters_{};

	uint64_t now_ = 0;
	uint64_t epoch_ = 0;
	uint64_t timer_ = never;
	bool frozen_ = false;
	bool engineIrq_ = false;
	bool dartIrq_ = false;

	std::optional<uint64_t> busySince_;
	std::string lastHazard_ = "none";
	uint64_t notes_ = 0;
};

} // namespace ane::model
