// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the host asks of the firmware, calls apart.

#include "firmware.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

constexpr uint64_t headerSize = 8;
constexpr uint64_t longestCommand = 0x1b88;
constexpr size_t statusOffset = 6;
constexpr uint16_t refusal = 1;
constexpr uint32_t noId = ~0U;
constexpr size_t programTableSize = 256;
constexpr size_t t8112Processes = 8;
constexpr size_t mostSpills = 8;
constexpr uint64_t spillSize = 2 << 20;

bool spoilsReply(FirmwareFault fault)
{
	return fault != FirmwareFault::None && fault != FirmwareFault::BadFree;
}

void requireUnset(const Bytes &command, size_t offset)
{
	if (command.get<uint32_t>(offset) != noId)
		throw Violation("F14", "the id that a command asks for must be sent as 0xffffffff");
}

} // namespace

bool Firmware::takeCommand()
{
	// Behind a stuck call, nothing is answered.
	if (job_ && (job_->state() == Job::State::Hung || job_->state() == Job::State::Faulted))
		return false;
	if (phase_ != Phase::Serving)
		return true;

	const Slot slot = rings_.peek(ioChannel);
	if (slot.settled()) {
		report("F11",
		       fmt::format("the doorbell rang with no command in IO slot {}, which is "
				   "the only one that the firmware looks at",
				   rings_.cursor(ioChannel)));
		return true;
	}
	if (mayNap_)
		throw Violation("F10", "byte 0xf0 of the init structure was 0, so the core naps");
	if (slot.size != slot.extra || slot.size < headerSize || slot.size > longestCommand)
		throw Violation("F14", fmt::format("a command has the lengths {:#x} and {:#x}",
						   slot.size, slot.extra));

	const Range range = { slot.address, slot.size };
	Memory::Claim claim = memory_.claimLow("a command", range, "F14");
	execute(std::make_shared<Command>(Command{ slot.address, memory_.read(range), claim }));
	return true;
}

void Firmware::execute(const CommandPtr &command)
{
	struct Kind {
		uint16_t id;
		CommandKind kind;
		/// 0 if it varies.
		size_t size;
		void (Firmware::*run)(const CommandPtr &);
	};
	static constexpr std::array<Kind, 7> kinds = { {
		{ 0x003, CommandKind::Config, 0x10, &Firmware::configure },
		{ 0x00b, CommandKind::Any, 8, &Firmware::powerDown },
		{ 0x200, CommandKind::Load, 0x1c0, &Firmware::load },
		{ 0x201, CommandKind::Destroy, 0x0c, &Firmware::destroy },
		{ 0x202, CommandKind::Create, 0x10, &Firmware::create },
		{ 0x203, CommandKind::Terminate, 0x10, &Firmware::terminate },
		{ 0x204, CommandKind::Call, 0, &Firmware::call },
	} };

	const Bytes &bytes = command->bytes;
	const auto id = bytes.get<uint16_t>(4);
	const auto *kind = std::ranges::find(kinds, id, &Kind::id);

	if (kind == kinds.end() || bytes.get<uint32_t>(0) ||
	    (kind->size && kind->size != bytes.size()))
		throw Violation("F14",
				fmt::format("command {:#x} of {:#x} bytes is not one that is "
					    "known to be safe",
					    id, bytes.size()));
	if (kind->kind != CommandKind::Any && bytes.get<uint16_t>(statusOffset))
		throw Violation("F14", "a command's status must be sent as 0");
	if (bootBuffers_.empty() && kind->kind > CommandKind::Config)
		throw Violation("SEQ", "the first command must be CONFIG_GET");

	Settings &settings = machine_.settings();
	const FirmwareFault fault = settings.firmwareFault;
	const auto aimedHere = [&](CommandKind aim) {
		return aim == CommandKind::Any || aim == kind->kind;
	};
	if (aimedHere(settings.firmwareFaultAt) && fault >= FirmwareFault::Stall &&
	    fault <= FirmwareFault::EndlessRequests && takeFault(fault))
		command->fault = fault;
	if (aimedHere(settings.lateReplyAt) && settings.lateReplyUs)
		script_.then(std::exchange(settings.lateReplyUs, 0) * microsecond, [] {});

	if (command->fault == FirmwareFault::Refuse) {
		reply(command, refusal);
		return;
	}
	askForNonsense(*command);
	(this->*kind->run)(command);
}

void Firmware::reply(const CommandPtr &command, uint16_t status, std::function<void()> then)
{
	script_.then(delay(), [this, command, status, then = std::move(then)] {
		Bytes &bytes = command->bytes;
		Slot slot = { command->address | 1, bytes.size(), 0 };

		bytes.put<uint16_t>(statusOffset, status);
		if (command->fault == FirmwareFault::BadReplyId)
			bytes.put<uint16_t>(4, 0x7777);
		else if (command->fault == FirmwareFault::BadReplyLength)
			slot.size = 0xffffffff;
		else if (command->fault == FirmwareFault::BadReplyAddress)
			slot.address = 0xdead'0000'0000'0001;

		if (!status && spoilsReply(command->fault))
			kept_.push_back(command->claim);
		if (command->fault == FirmwareFault::Stall) {
			halt();
			return;
		}

		memory_.write(command->address, bytes);
		rings_.post(ioChannel, slot);
		rings_.advance(ioChannel);
		command->claim.reset();
		if (then)
			then();
	});
}

void Firmware::replyAndRelease(const CommandPtr &command, const Buffer &buffer,
			       std::function<void()> then)
{
	const bool late = machine_.settings().lateFree.value_or(vary(0, 1));

	if (buffer && !late)
		release(buffer);
	reply(command, 0, std::move(then));
	if (buffer && late)
		release(buffer, delay());
}

Firmware::Buffer Firmware::maybeAllocate()
{
	// job_us=0 is for measuring the driver, so then the firmware adds nothing unless told to.
	const Settings &settings = machine_.settings();
	if (!settings.extraRequests.value_or(settings.jobUs != 0U && vary(0, 7) == 0))
		return nullptr;
	return allocate(vary(1, 4) * pageSize);
}

Firmware::Program &Firmware::findProgram(const Command &command, bool withProcess)
{
	const auto id = command.bytes.get<uint32_t>(8);
	const auto program = programs_.find(id);

	if (program == programs_.end())
		throw Violation("F14", fmt::format("there is no program {}", id));
	if (withProcess && program->second.process != command.bytes.get<uint32_t>(0xc))
		throw Violation("F14", fmt::format("program {} has no process {}", id,
						   command.bytes.get<uint32_t>(0xc)));
	return program->second;
}

void Firmware::requireNoCall(uint32_t program)
{
	if (call_)
		throw Violation(call_->program == program ? "F13" : "SEQ",
				"a program was unloaded while a call is in flight");
}

size_t Firmware::processes() const
{
	return std::ranges::count_if(
		programs_, [](const auto &entry) { return entry.second.process.has_value(); });
}

void Firmware::configure(const CommandPtr &command)
{
	if (bootBuffers_.empty()) {
		const uint32_t count = machine_.settings().bootRequests.value_or(vary(8, 12));
		for (uint32_t i = 0; i < count; i++)
			bootBuffers_.push_back(allocate(vary(1, 6) * pageSize));
	}
	command->bytes.put<uint32_t>(8, 24'000'000);
	reply(command);
}

void Firmware::load(const CommandPtr &command)
{
	constexpr size_t idOffset = 0x1b8;

	requireUnset(command->bytes, idOffset);
	if (machine_.soc().isT8112() && processes() >= t8112Processes)
		throw Violation("F19",
				"a program was loaded on T8112 with eight processes present");
	if (programs_.size() == programTableSize) {
		report("F19", "a program was loaded with the table of 256 full");
		reply(command, refusal);
		return;
	}

	machine_.freezeTime();
	const auto sections = std::make_shared<const Sections>(memory_, command->bytes);
	if (sections->cutShort())
		report("F15", "the text ends in the middle of a task, so a call will never finish");
	if (const auto task = sections->badEvents())
		report("F16", fmt::format("header word 2 of task {} is wrong for its place, so the "
					  "firmware will stall after a call",
					  *task));
	if (machine_.settings().digests)
		core_.loadDigests = sections->digests(memory_);

	uint32_t id = 0;
	while (programs_.contains(id))
		id++;
	programs_[id].sections = sections;
	machine_.counter(ANE_COUNTER_FIRMWARE_LOADS)++;

	command->bytes.put<uint32_t>(idOffset, id);
	replyAndRelease(command, maybeAllocate());
}

void Firmware::create(const CommandPtr &command)
{
	Program &program = findProgram(*command, false);

	requireUnset(command->bytes, 0xc);
	if (program.process)
		throw Violation("SEQ", "a program was given a second process");
	if (spills_.size() < mostSpills)
		spills_.push_back(allocate(spillSize));

	// Ids start at 0 and soon part from the programs', so that mixing them up shows.
	command->bytes.put<uint32_t>(0xc, nextProcess_);
	program.process = nextProcess_;
	nextProcess_ = (nextProcess_ + 3) % noId;
	reply(command);
}

void Firmware::terminate(const CommandPtr &command)
{
	Program &program = findProgram(*command, true);
	Buffer spill;

	requireNoCall(command->bytes.get<uint32_t>(8));
	if (!spoilsReply(command->fault))
		program.process.reset();
	if (spills_.size() > processes()) {
		spill = spills_.back();
		spills_.pop_back();
	}
	replyAndRelease(command, spill);
}

void Firmware::destroy(const CommandPtr &command)
{
	const auto id = command->bytes.get<uint32_t>(8);

	if (findProgram(*command, false).process)
		throw Violation("F14", fmt::format("program {} was destroyed with a process", id));
	requireNoCall(id);

	replyAndRelease(command, maybeAllocate(), [this, id, fault = command->fault] {
		if (spoilsReply(fault))
			return;
		programs_.erase(id);
		machine_.counter(ANE_COUNTER_FIRMWARE_UNLOADS)++;
	});
}

void Firmware::powerDown(const CommandPtr &command)
{
	// The slot never comes back, so the buffer stays the firmware's.
	kept_.push_back(command->claim);
	script_.then(delay(), [this, command] {
		if (call_ || spoilsReply(command->fault)) {
			halt();
			return;
		}
		memory_.write(command->address + statusOffset, Bytes(2));
		phase_ = Phase::PoweredDown;
	});
}

} // namespace ane::model::h14
