// SPDX-License-Identifier: GPL-2.0-only OR MIT
// PROCEDURE_CALL, from the command to its last event.

#include "firmware.h"

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

constexpr size_t firstRecord = 0x60;
constexpr uint32_t dispatched = 0;
constexpr uint32_t finished = 1;

std::vector<BufferRecord> readRecords(const Bytes &command)
{
	const auto count = command.get<uint32_t>(0x28);
	const auto priority = command.get<uint32_t>(0x18);

	if (command.size() != firstRecord + count * BufferRecord::stride)
		throw Violation("F14", "a call's length does not match its count of buffers");
	if (command.get<uint32_t>(0x10) || priority < 2 || priority > 7)
		throw Violation("F14",
				"a call must be of procedure 0, with a priority from 2 to 7");

	std::vector<BufferRecord> records;
	for (size_t at = firstRecord; at < command.size(); at += BufferRecord::stride) {
		const auto record = BufferRecord::read(command, at);
		if (!record)
			throw Violation("F14", "a call has an empty buffer record");
		records.push_back(*record);
	}
	return records;
}

} // namespace

void Firmware::call(const CommandPtr &command)
{
	const Bytes &bytes = command->bytes;
	const Program &program = findProgram(*command, true);

	if (call_)
		throw Violation("F13", "a call was sent before the last one's event of state 1");

	machine_.freezeTime();
	program.sections->reread(memory_);

	const std::vector<BufferRecord> records = readRecords(bytes);
	Call call = { .cookie = bytes.get<uint64_t>(0x20),
		      .program = bytes.get<uint32_t>(8),
		      .process = bytes.get<uint32_t>(0xc),
		      .sections = program.sections,
		      .bases = program.sections->bind(records),
		      .buffers = {},
		      .writable = {} };

	for (const BufferRecord &record : records) {
		const std::string name = fmt::format("buffer {} of a call", record.id);

		call.buffers.push_back(memory_.claimLow(name, record.range, "F14"));
		call.buffers.back()->hazard = "F13";
		memory_.checkSparePage(name, record.range,
				       record.output ? Direction::Write : Direction::Read);
		call.writable.push_back({ record.range.base, record.range.size + pageSize });
	}
	call_ = std::move(call);

	replyAndRelease(command, maybeAllocate(), [this] { startCall(); });
}

void Firmware::startCall()
{
	if (!call_)
		return;

	const Sections &sections = *call_->sections;
	Job &job = job_.emplace(machine_, darts_, script_.time(),
				static_cast<uint32_t>(sections.tasks().size()));

	job.dma().expectWritesIn(call_->writable);
	if (machine_.settings().faultFinishes)
		job.dma().ignoreFaults();
	if (sections.cutShort())
		job.kill();
	postEvent(dispatched);
}

void Firmware::runTask(Job &job, const Call &call)
{
	if (job.beginTask() &&
	    job.execute(core_.datapath, call.sections->words(job.task()), call.bases))
		job.nextTask();
	if (job.dma().strayed())
		strayWrites_ = true;
}

void Firmware::finishCall(Job &job)
{
	const bool stallsAfter = call_ && call_->sections->badEvents();

	job.finish();
	job_.reset();
	postEvent(finished);
	if (stallsAfter)
		script_.then(0, [this] { halt(); });
}

} // namespace ane::model::h14
