// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "soc.h"

#include <optional>
#include <string>

namespace ane::model
{

/// What the stand-in firmware can be made to do wrong.
enum class FirmwareFault {
	None,
	NoReady,
	ManyChannels,
	HugeHeap,
	NoTable,
	BadTable,
	Stall,
	Refuse,
	BadReplyId,
	BadReplyLength,
	BadReplyAddress,
	HugeRequest,
	OddRequest,
	BadFree,
	EndlessRequests,
	BadEventAddress,
	BadEventLength,
	BadEventState,
	BadEventCookie,
};

enum class CommandKind {
	Any,
	Config,
	Load,
	Create,
	Call,
	Terminate,
	Destroy,
};

/// Documentation/model.rst explains each. An empty optional is "auto".
struct Settings {
	std::optional<uint32_t> jobUs;
	bool warnOnly = false;
	bool unmodelledHangs = false;
	bool excuseStrays = false;
	uint32_t seed = 0;
	uint32_t notes = 50;
	std::string trace;
	bool digests = false;

	uint32_t readAhead = 0x100;
	bool onAtBoot = false;
	bool dartsPreset = false;

	uint32_t fifoDepth = 128;
	bool fifoStalls = false;
	bool irqStorm = false;
	uint32_t idleLagUs = 2;
	bool oldEventsAllowed = false;
	bool setsClearHang = false;
	bool retainRegisters = false;
	bool eventsCarryIndex = false;
	bool faultLocksEngine = false;
	bool ignoreAbort = false;
	uint32_t fetchDart = 0;

	std::optional<uint32_t> heapBytes;
	std::optional<uint32_t> bootRequests;
	std::optional<uint32_t> firmwareUs;
	std::optional<uint32_t> lateFree;
	std::optional<uint32_t> extraRequests;
	bool faultFinishes = false;
	bool rvbarClear = false;
	uint32_t fuses = 0x11;

	uint32_t hangJobs = 0;
	uint32_t faultJobs = 0;
	uint32_t faultAtEnd = 0;
	uint32_t lateFinishUs = 0;
	uint32_t injectAt = 0;
	uint32_t injectTasks = 0;
	bool resume = false;
	uint32_t floodEvents = 0;
	uint32_t pauseAt = 0;
	bool hold = false;
	uint32_t release = 0;
	std::string stickOn = "none";
	std::string stickOff = "none";
	bool retainHang = false;
	FirmwareFault firmwareFault = FirmwareFault::None;
	CommandKind firmwareFaultAt = CommandKind::Any;
	uint32_t lateReplyUs = 0;
	CommandKind lateReplyAt = CommandKind::Any;

	std::string plantReset = "none";
	std::string plantHang = "none";
	std::string plantWrong = "none";
	std::string plantResetAt = "none";
	std::string plantRead = "none";

	/// Reads "KEY=VALUE;KEY=VALUE". These three throw EINVAL, naming what is wrong.
	static Settings parse(const Soc &soc, std::string_view text);
	/// The same while the machine runs. "defaults=1" goes back to @p initial, less injections.
	Settings changed(const Soc &soc, std::string_view text, const Settings &initial) const;
	std::string get(std::string_view key) const;
};

/// Decimal, or hex after 0x.
std::optional<uint32_t> toNumber(std::string_view text, uint32_t low, uint32_t high);

/// The pieces of @p text that are not empty.
std::vector<std::string_view> split(std::string_view text, char separator);

} // namespace ane::model
