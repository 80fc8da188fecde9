// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "job.h"
#include "rings.h"
#include "script.h"
#include "sections.h"

#include <random>

namespace ane::model::h14
{

/// What the firmware shares with the registers, and what outlives it.
struct Core {
	std::array<uint32_t, 8> scratch{};
	uint32_t pending = 0;
	datapath::Engine datapath{ Generation::H14 };
	std::string loadDigests;
};

/// A stand-in for Apple's firmware, from RUN until the CPU domain goes off. It speaks the same
/// protocol, checks all that the host sends, and varies what is not known.
class Firmware
{
public:
	enum class Phase {
		Starting,
		AwaitingWake,
		AwaitingStart,
		Serving,
		PoweredDown,
		Halted,
	};

	Firmware(Machine &machine, Darts &darts, Core &core, uint64_t entry);

	Phase phase() const { return phase_; }
	void catchUp();
	uint64_t nextTick() const;

	void onScratch(unsigned index);
	void onDoorbell(uint32_t channels);
	void onPoll();
	void onFlush() { memory_.checkClaims(); }
	void onSettings();
	void onPowerLoss();
	void halt() { phase_ = Phase::Halted; }

	uint64_t gauge(ane_counter which);

private:
	struct Command {
		uint64_t address;
		Bytes bytes;
		Memory::Claim claim;
		FirmwareFault fault = FirmwareFault::None;
	};
	using CommandPtr = std::shared_ptr<Command>;

	struct Program {
		std::shared_ptr<const Sections> sections;
		std::optional<uint32_t> process;
	};

	struct Call {
		uint64_t cookie;
		uint32_t program;
		uint32_t process;
		std::shared_ptr<const Sections> sections;
		std::vector<uint64_t> bases;
		std::vector<Memory::Claim> buffers;
		std::vector<Range> writable;
	};

	/// Memory that the firmware has asked for. Empty until the host has answered.
	using Buffer = std::shared_ptr<Memory::Claim>;

	// In firmware.cpp: booting, and what everything uses.
	template <typename Work>
	void guarded(Work work);
	void report(const char *hazard, const std::string &what);
	/// Whether a task may have overwritten our memory, and the test says that it meant to.
	bool wrecked() const;
	void checkImage();
	void announce();
	void wake();
	void startServing();
	uint32_t vary(uint32_t low, uint32_t high);
	uint64_t delay();
	bool takeFault(FirmwareFault fault);

	// In requests.cpp: what the firmware asks of the host.
	Buffer allocate(uint64_t size);
	void release(const Buffer &buffer, uint64_t after = 0);
	void ask(uint64_t after, std::function<Slot()> request,
		 std::function<void(const Slot &)> onAnswer);
	void askForNonsense(const Command &command);
	void askWithoutEnd();
	void postEvent(uint32_t state);

	// In commands.cpp: what the host asks of the firmware.
	bool takeCommand();
	void execute(const CommandPtr &command);
	void reply(const CommandPtr &command, uint16_t status = 0, std::function<void()> then = {});
	void replyAndRelease(const CommandPtr &command, const Buffer &buffer,
			     std::function<void()> then = {});
	Buffer maybeAllocate();
	Program &findProgram(const Command &command, bool withProcess);
	void requireNoCall(uint32_t program);
	size_t processes() const;
	void configure(const CommandPtr &command);
	void load(const CommandPtr &command);
	void create(const CommandPtr &command);
	void terminate(const CommandPtr &command);
	void destroy(const CommandPtr &command);
	void powerDown(const CommandPtr &command);

	// In calls.cpp.
	void call(const CommandPtr &command);
	void startCall();
	void runTask(Job &job, const Call &call);
	void finishCall(Job &job);

	Machine &machine_;
	Darts &darts_;
	Core &core_;
	uint64_t entry_;
	Memory memory_;
	Rings rings_;
	Script script_;
	std::minstd_rand random_;
	Phase phase_ = Phase::Starting;

	/// The firmware misled the host. From then on, a broken protocol is no proof of a fault in
	/// the driver.
	bool excused_ = false;
	/// A task wrote outside its buffers.
	bool strayWrites_ = false;
	bool mayNap_ = false;
	uint32_t heapSize_ = 0;
	unsigned pollsWhileAsking_ = 0;

	/// Given at boot, or left by a command that went wrong: the firmware's until power-off.
	std::vector<Memory::Claim> kept_;
	std::vector<Buffer> bootBuffers_;
	std::vector<Buffer> spills_;
	uint64_t buffersHeld_ = 0;

	std::map<uint32_t, Program> programs_;
	uint32_t nextProcess_ = 0;
	uint32_t eventSequence_ = 4;
	/// From PROCEDURE_CALL to the event of state 1. Its job is the part that takes time.
	std::optional<Call> call_;
	std::optional<Job> job_;
};

} // namespace ane::model::h14
