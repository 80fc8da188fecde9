// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "memory.h"

#include <set>

namespace ane
{

/// What the driver keeps for a buffer, for the simulated device: its unfinished jobs and its spoilt
/// bytes. The record follows the buffer's bytes in their memory file, so that it reaches every
/// process that they do.
///
/// A job's entry comes with a lock on the file. An entry without its lock is that of a process
/// that has gone, and spoils what the job was to write.
class Record
{
public:
	/// Names one use of the buffer by one job. Later ones are larger.
	using Ticket = uint64_t;

	/// Adds a record to a memory file after @p size bytes.
	static void append(int fd, uint64_t size);
	/// The bytes before the record, if the file has one.
	static std::optional<uint64_t> find(int fd, uint64_t fileSize);

	/// Locks belong to an open file, so nobody else may have that of @p file.
	Record(UniqueFd file, uint64_t offset, bool writable)
		: file_(std::move(file)), offset_(offset), writable_(writable)
	{
	}

	int fd() const { return file_.get(); }

	int error(Range range);
	void setError(Range range, int code);

	Ticket nextTicket();
	/// Waits for the jobs in the way whose tickets are below @p horizon.
	void await(Range range, Access access, Ticket horizon);
	Ticket enter(Range range, Access access);
	/// The bytes of a writer get @p code.
	void leave(Ticket ticket, int code);

private:
	struct Table;
	class Session;

	UniqueFd file_;
	uint64_t offset_;
	bool writable_;

	ForkSafeMutex lock_;
	/// An open file does not see its own locks.
	std::set<Ticket> mine_;
};

/// The same file, with locks of its own.
UniqueFd reopen(int fd, bool writable);

} // namespace ane
