// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "mapping.h"

#include <ane/error.h>

#include <fmt/core.h>

#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ane
{

Mapping::Mapping(int fd, uint64_t offset, uint64_t size, bool writable)
{
	void *address = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
			     static_cast<off_t>(offset));
	if (address == MAP_FAILED) {
		const int code = errno;
		throw Error::system(code, fmt::format("can't map a buffer of {} bytes", size));
	}
	bytes_ = { static_cast<std::byte *>(address), size };
}

Mapping::~Mapping()
{
	munmap(bytes_.data(), bytes_.size());
}

UniqueFd duplicate(int fd)
{
	UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (!copy) {
		const int code = errno;
		throw Error::system(code, fmt::format("can't use descriptor {}", fd));
	}
	return copy;
}

SharedMemory::SharedMemory(int theirs) : fd(duplicate(theirs))
{
	struct stat status = {};
	if (fstat(fd.get(), &status) != 0 || status.st_size <= 0)
		throw Error(EINVAL, fmt::format("descriptor {} is not a dma-buf", theirs));
	size = static_cast<uint64_t>(status.st_size);
	writable = (fcntl(fd.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
}

} // namespace ane
