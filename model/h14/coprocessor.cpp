// SPDX-License-Identifier: GPL-2.0-only OR MIT
// M2's engine as the host sees it: the registers of the coprocessor that runs the firmware.

#include "engine.h"
#include "firmware.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace ane::model
{

namespace h14
{

namespace
{

constexpr Range bridge = { 0, 0x904 };
constexpr std::array<uint32_t, 2> essentialBridgeWords = { 0x000, 0x400 };
constexpr std::array<uint32_t, 3> macosOnlyWords = { 0xb38, 0xb98, 0xbf8 };

constexpr uint32_t rvbar = 0x1050000;
constexpr uint64_t rvbarLatched = 1;
constexpr uint64_t rvbarEntry = 0xff7efffffffff800;
constexpr uint32_t tick = 0x1160008;
constexpr uint32_t cpuControl = 0x1400044;
constexpr uint32_t controlRun = bit(4);
constexpr uint32_t cpuStatus = 0x1400048;
constexpr uint32_t statusCold = 0x2a;
constexpr uint32_t statusIdle = 0x2c;
constexpr uint32_t statusParked = 0x28;
constexpr Range mailbox = { 0x1408000, 0x4000 };
constexpr Range scratch = { 0x1840048, 0x20 };
constexpr uint32_t doorbell = 0x1844000;
constexpr uint32_t pending = 0x184c000;
constexpr uint32_t acknowledge = 0x1850000;

bool isRegister(uint32_t offset)
{
	constexpr std::array others = { rvbar,    tick,    cpuControl, cpuStatus,
					doorbell, pending, acknowledge };
	return bridge.contains(offset) || scratch.contains(offset) ||
	       std::ranges::find(others, offset) != others.end();
}

class Coprocessor final : public Engine
{
public:
	Coprocessor(Machine &machine, Power &power, Darts &darts)
		: machine_(machine), power_(power), darts_(darts)
	{
	}

	uint64_t read(uint32_t offset, unsigned size) override;
	void write(uint32_t offset, unsigned size, uint64_t value) override;

	void catchUp() override
	{
		if (firmware_)
			firmware_->catchUp();
	}
	uint64_t nextTick() const override { return firmware_ ? firmware_->nextTick() : never; }

	void onPowerOff(DomainRole role) override;
	void onCpuReset() override;
	void onDart(unsigned dart, DartEvent event) override;
	void onSettings() override
	{
		if (firmware_)
			firmware_->onSettings();
	}

	bool engineInterrupt() const override { return core_.pending; }
	bool dartInterrupt() const override { return false; }

	uint64_t gauge(ane_counter which) override
	{
		return firmware_ ? firmware_->gauge(which) : 0;
	}
	std::string loadDigests() const override { return core_.loadDigests; }

private:
	bool mayAccess(uint32_t offset, unsigned size);
	uint64_t resetVector();
	uint32_t status() const;
	void writeControl(uint32_t value);
	void run();

	Machine &machine_;
	Power &power_;
	Darts &darts_;
	Core core_;
	std::optional<Firmware> firmware_;

	std::map<uint32_t, uint32_t> bridge_;
	/// Empty from power-on until it is first used.
	std::optional<uint64_t> rvbar_;
	uint32_t control_ = 0;
	bool stopped_ = true;
};

bool Coprocessor::mayAccess(uint32_t offset, unsigned size)
{
	if (const std::string_view off = power_.firstOff(); !off.empty())
		machine_.hazard("F1", fmt::format("the engine was accessed while {} is off", off));
	else if (!power_.gateOpenedInTime())
		machine_.hazard("F1",
				"the engine was accessed, but its power gate is closed or was "
				"opened after the CPU domain went on");
	else if (std::ranges::find(macosOnlyWords, offset) != macosOnlyWords.end())
		machine_.hazard("F3", fmt::format("engine offset {:#x} was accessed", offset));
	else if (mailbox.contains(offset))
		machine_.hazard("F20", "the mailbox was accessed, but this firmware has no RTKit");
	else if (!isRegister(offset))
		machine_.hazard("F2",
				fmt::format("engine offset {:#x} is no known register", offset));
	else if (size != (offset == rvbar ? 8 : 4) || offset % 4)
		machine_.hazard("SEQ", "RVBAR takes 64-bit accesses, and the others 32-bit ones");
	else
		return true;
	return false;
}

uint64_t Coprocessor::resetVector()
{
	const uint64_t latched = machine_.soc().firmwareEntry | rvbarLatched;

	if (!rvbar_)
		rvbar_ = machine_.settings().rvbarClear ? 0 : latched;
	return *rvbar_;
}

uint32_t Coprocessor::status() const
{
	if (stopped_)
		return statusCold;
	return firmware_ && firmware_->phase() != Firmware::Phase::Halted ? statusIdle
									  : statusParked;
}

uint64_t Coprocessor::read(uint32_t offset, unsigned size)
{
	if (!mayAccess(offset, size))
		return 0;
	if (scratch.contains(offset))
		return core_.scratch[(offset - scratch.base) / 4];

	switch (offset) {
	case rvbar:
		return resetVector();
	case tick:
		return toTicks(machine_.now());
	case cpuControl:
		return control_;
	case cpuStatus:
		return status();
	case pending:
		if (firmware_)
			firmware_->onPoll();
		return core_.pending;
	case 0x038:
		return bridge_[offset] & 0xffff;
	default:
		// The bridge words from 0x600 up read as zero, whatever was written.
		return offset < 0x600 && bridge_.contains(offset) ? bridge_[offset] : 0;
	}
}

void Coprocessor::write(uint32_t offset, unsigned size, uint64_t value)
{
	const auto word = static_cast<uint32_t>(value);

	if (!mayAccess(offset, size))
		return;

	if (bridge.contains(offset)) {
		bridge_[offset] = word;
	} else if (scratch.contains(offset)) {
		const auto index = static_cast<unsigned>(offset - scratch.base) / 4;
		core_.scratch[index] = word;
		if (firmware_)
			firmware_->onScratch(index);
	} else if (offset == rvbar && resetVector() & rvbarLatched) {
		machine_.hazard("F4", "RVBAR was written while it is latched");
	} else if (offset == rvbar) {
		rvbar_ = value;
	} else if (offset == cpuControl) {
		writeControl(word);
	} else if (offset == doorbell && firmware_) {
		firmware_->onDoorbell(word);
	} else if (offset == acknowledge) {
		core_.pending &= ~word;
	}
}

void Coprocessor::writeControl(uint32_t value)
{
	const bool rising = value & ~control_ & controlRun;

	control_ = value;
	if (rising)
		run();
	else if (!(value & controlRun) && firmware_ &&
		 firmware_->phase() == Firmware::Phase::PoweredDown)
		stopped_ = true;
}

void Coprocessor::run()
{
	stopped_ = false;
	if (firmware_) {
		machine_.hazard("F7", "RUN was set a second time without a power cycle");
		firmware_->halt();
		return;
	}

	if (!std::ranges::all_of(essentialBridgeWords,
				 [&](uint32_t word) { return bridge_[word]; }))
		machine_.hazard("SEQ", "RUN was set before the bridge words were written");
	firmware_.emplace(machine_, darts_, core_, resetVector() & rvbarEntry);
}

void Coprocessor::onPowerOff(DomainRole role)
{
	if (firmware_)
		firmware_->onPowerLoss();
	if (role == DomainRole::Compute && !power_.anyOn(role))
		core_.datapath.reset();
	if (role != DomainRole::Cpu)
		return;

	firmware_.reset();
	core_.scratch = {};
	core_.pending = 0;
	bridge_.clear();
	rvbar_.reset();
	control_ = 0;
	stopped_ = true;
}

void Coprocessor::onCpuReset()
{
	if (power_.anyOn(DomainRole::Cpu))
		machine_.hazard("F8", "the reset of the live CPU domain was asserted");
}

void Coprocessor::onDart(unsigned dart, DartEvent event)
{
	if (!firmware_)
		return;

	if (event == DartEvent::Flushed && dart == 0)
		firmware_->onFlush();
	else if (event == DartEvent::Reconfigured && !stopped_)
		machine_.hazard("F4", fmt::format("DART {}'s TCR or TTBR was changed while the "
						  "coprocessor has not stopped",
						  dart));
}

} // namespace

} // namespace h14

std::unique_ptr<Engine> makeCoprocessor(Machine &machine, Power &power, Darts &darts)
{
	return std::make_unique<h14::Coprocessor>(machine, power, darts);
}

} // namespace ane::model
