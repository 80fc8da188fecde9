// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "simulated_memory.h"

#include "simulated_engine.h"

#include <fmt/format.h>

#include <cerrno>
#include <map>

#include <sys/mman.h>
#include <sys/stat.h>

namespace ane
{
namespace
{

UniqueFd makeFile(uint64_t size)
{
	UniqueFd fd(memfd_create("ane", MFD_CLOEXEC));

	if (!fd) {
		const int code = errno;
		throw Error::system(code, fmt::format("can't make a buffer of {} bytes", size));
	}
	Record::append(fd.get(), size);
	return fd;
}

std::shared_ptr<UniqueFd> recordFileFor(int foreign)
{
	static ForkSafeMutex lock;
	const std::lock_guard guard(lock);
	static auto &known = *new std::map<std::pair<dev_t, ino_t>, std::weak_ptr<UniqueFd>>;
	struct stat status = {};

	fstat(foreign, &status);
	std::erase_if(known, [](const auto &entry) { return entry.second.expired(); });
	std::weak_ptr<UniqueFd> &entry = known[{ status.st_dev, status.st_ino }];
	std::shared_ptr<UniqueFd> file = entry.lock();
	if (!file)
		entry = file = std::make_shared<UniqueFd>(makeFile(0));
	return file;
}

} // namespace

SimulatedMemory::SimulatedMemory(uint64_t size) : Memory(size, true, false)
{
	recreate();
}

SimulatedMemory::SimulatedMemory(SharedMemory memory, uint64_t size)
	: Memory(size, memory.writable, true)
{
	if (size != memory.size) {
		record_ = std::make_unique<Record>(reopen(memory.fd.get(), writable()), size,
						   writable());
		return;
	}
	foreign_ = std::move(memory.fd);
	recordApart_ = recordFileFor(foreign_.get());
	record_ = std::make_unique<Record>(reopen(recordApart_->get(), true), 0, true);
}

void SimulatedMemory::recreate()
{
	record_ = std::make_unique<Record>(makeFile(size()), size(), true);
}

void SimulatedMemory::disown() noexcept
{
	record_.reset();
	recordApart_.reset();
	foreign_ = {};
}

Memory::Place SimulatedMemory::place()
{
	return { foreign_ ? foreign_.get() : record_->fd(), 0 };
}

UniqueFd SimulatedMemory::exportFd()
{
	SimulatedEngine::finishJobsAtExit();
	return foreign_ ? duplicate(foreign_.get()) : reopen(record_->fd(), writable());
}

Access SimulatedMemory::begin(Range range, Access access)
{
	record_->await(range, access, record_->nextTicket());
	return access;
}

std::shared_ptr<SimulatedMemory> importMemoryFile(int fd)
{
	SharedMemory memory(fd);
	const uint64_t size = Record::find(fd, memory.size).value_or(memory.size);
	std::shared_ptr<SimulatedMemory> imported =
		makeHeir<SimulatedMemory>(std::move(memory), size);

	// What can't be mapped is refused now.
	imported->bytes();
	SimulatedEngine::finishJobsAtExit();
	return imported;
}

} // namespace ane
