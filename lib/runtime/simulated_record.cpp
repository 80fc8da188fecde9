// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "simulated_record.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include <fcntl.h>

namespace ane
{
namespace
{

using Magic = std::array<char, 16>;
constexpr Magic magic = { "ane record 1" };

/// The byte of the file whose lock guards the table. That of a job is at its ticket.
constexpr uint64_t tableByte = 0;

/// Free if its size is 0.
struct Spoilt {
	Range range;
	int64_t code;
};

/// Free if its ticket is 0.
struct Use {
	Record::Ticket ticket;
	Range range;
	uint64_t writes;
};

[[noreturn]] void fail()
{
	const int code = errno;
	throw Error::system(code, "can't keep track of a simulated buffer");
}

flock byteAt(uint64_t offset, short type)
{
	return { type, SEEK_SET, static_cast<off_t>(offset), 1, 0 };
}

bool lockByte(int fd, uint64_t offset, short type)
{
	flock request = byteAt(offset, type);
	return TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &request)) == 0;
}

bool lockedByAnother(int fd, uint64_t offset)
{
	flock request = byteAt(offset, F_RDLCK);
	return fcntl(fd, F_OFD_GETLK, &request) == 0 && request.l_type != F_UNLCK;
}

/// As the driver does when it has no room: good bytes may be called spoilt, but never the reverse.
void joinNearest(std::vector<Spoilt> &sorted)
{
	auto gapAfter = [&](size_t i) {
		return sorted[i + 1].range.offset - sorted[i].range.end();
	};
	size_t best = 0;

	for (size_t i = 1; i + 1 < sorted.size(); i++)
		if (gapAfter(i) < gapAfter(best))
			best = i;
	sorted[best].range.size = sorted[best + 1].range.end() - sorted[best].range.offset;
	sorted.erase(sorted.begin() + best + 1);
}

} // namespace

struct Record::Table {
	Magic mark;
	Ticket lastTicket;
	/// In ascending order.
	std::array<Spoilt, 1024> spoilt;
	std::array<Use, 256> uses;

	void set(Range range, int code)
	{
		std::vector<Spoilt> kept;

		for (const auto &[old, oldCode] : spoilt) {
			const uint64_t below = std::min(old.end(), range.offset);
			const uint64_t above = std::max(old.offset, range.end());
			if (old.offset < below)
				kept.push_back({ { old.offset, below - old.offset }, oldCode });
			if (above < old.end())
				kept.push_back({ { above, old.end() - above }, oldCode });
		}
		if (code != 0)
			kept.push_back({ range, code });
		std::ranges::sort(kept, {}, [](const Spoilt &each) { return each.range.offset; });
		while (kept.size() > spoilt.size())
			joinNearest(kept);
		spoilt = {};
		std::ranges::copy(kept, spoilt.begin());
	}

	void finish(Use &use, int code)
	{
		if (use.writes != 0)
			set(use.range, code);
		use = {};
	}
};

/// The table, read under its lock.
class Record::Session : public Table
{
public:
	explicit Session(Record &record) : Table(), record_(record), guard_(record.lock_)
	{
		if (!lockByte(record.fd(), tableByte, record.writable_ ? F_WRLCK : F_RDLCK))
			fail();
		if (pread(record.fd(), static_cast<Table *>(this), sizeof(Table),
			  static_cast<off_t>(record.offset_)) < 0) {
			lockByte(record.fd(), tableByte, F_UNLCK);
			fail();
		}
		for (Use &use : uses)
			if (use.ticket != 0 && !record.mine_.contains(use.ticket) &&
			    !lockedByAnother(record.fd(), use.ticket))
				finish(use, ESRCH);
	}

	Session(const Session &) = delete;
	Session &operator=(const Session &) = delete;
	~Session() { lockByte(record_.fd(), tableByte, F_UNLCK); }

	void commit() const
	{
		if (pwrite(record_.fd(), static_cast<const Table *>(this), sizeof(Table),
			   static_cast<off_t>(record_.offset_)) < 0)
			fail();
	}

private:
	Record &record_;
	std::lock_guard<ForkSafeMutex> guard_;
};

void Record::append(int fd, uint64_t size)
{
	if (ftruncate(fd, static_cast<off_t>(size + sizeof(Table))) != 0 ||
	    pwrite(fd, magic.data(), magic.size(), static_cast<off_t>(size)) < 0)
		fail();
}

std::optional<uint64_t> Record::find(int fd, uint64_t fileSize)
{
	const uint64_t size = fileSize - sizeof(Table);
	Magic mark = {};

	if (fileSize <= sizeof(Table) ||
	    pread(fd, mark.data(), mark.size(), static_cast<off_t>(size)) < 0 || mark != magic)
		return {};
	return size;
}

int Record::error(Range range)
{
	const Session table(*this);

	for (const Spoilt &spoilt : table.spoilt)
		if (spoilt.range.overlaps(range))
			return static_cast<int>(spoilt.code);
	return 0;
}

void Record::setError(Range range, int code)
{
	Session table(*this);
	table.set(range, code);
	table.commit();
}

Record::Ticket Record::nextTicket()
{
	return Session(*this).lastTicket + 1;
}

void Record::await(Range range, Access access, Ticket horizon)
{
	auto inTheWay = [&](const Use &use) {
		return use.ticket != 0 && use.ticket < horizon && use.range.overlaps(range) &&
		       (use.writes != 0 || access == Access::Write);
	};

	// Waiting on the job's lock would take it, and look like the job to a third process.
	while (std::ranges::any_of(Session(*this).uses, inTheWay))
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

Record::Ticket Record::enter(Range range, Access access)
{
	if (!writable_)
		return 0;

	Session table(*this);
	const auto free = std::ranges::find(table.uses, Ticket{ 0 }, &Use::ticket);
	if (free == table.uses.end())
		throw Error(EBUSY, fmt::format("unfinished simulated jobs may use one buffer at "
					       "most {} times",
					       table.uses.size()));
	*free = { ++table.lastTicket, range, access == Access::Write };
	table.commit();
	if (!lockByte(fd(), free->ticket, F_WRLCK))
		fail();
	mine_.insert(free->ticket);
	return free->ticket;
}

void Record::leave(Ticket ticket, int code)
{
	if (ticket == 0)
		return;

	Session table(*this);
	mine_.erase(ticket);
	lockByte(fd(), ticket, F_UNLCK);
	for (Use &use : table.uses)
		if (use.ticket == ticket)
			table.finish(use, code);
	table.commit();
}

UniqueFd reopen(int fd, bool writable)
{
	UniqueFd file(open(fmt::format("/proc/self/fd/{}", fd).c_str(),
			   (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
	if (!file) {
		const int code = errno;
		throw Error::system(code, "can't share a simulated buffer through /proc/self/fd");
	}
	return file;
}

} // namespace ane
