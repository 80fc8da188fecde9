// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "mapping.h"

#include <ane/error.h>

#include <fmt/format.h>

#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ane
{
namespace
{

std::span<std::byte> map(void *at, uint64_t size, int protection, int flags, int fd,
			 uint64_t offset)
{
	void *address = mmap(at, size, protection, flags, fd, static_cast<off_t>(offset));
	if (address == MAP_FAILED) {
		const int code = errno;
		throw Error::system(code, fmt::format("can't map a buffer of {} bytes", size));
	}
	return { static_cast<std::byte *>(address), size };
}

} // namespace

Mapping::Mapping(int fd, uint64_t offset, uint64_t size, bool writable)
	: bytes_(map(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
		     offset))
{
}

Mapping::Mapping(uint64_t size)
	: bytes_(map(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
{
}

Mapping &Mapping::operator=(Mapping &&other) noexcept
{
	std::swap(bytes_, other.bytes_);
	return *this;
}

Mapping::~Mapping()
{
	if (!bytes_.empty())
		munmap(bytes_.data(), bytes_.size());
}

bool Mapping::replaceWith(std::optional<Mapping> other) noexcept
{
	if (other && mremap(other->bytes_.data(), bytes_.size(), bytes_.size(),
			    MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()) != MAP_FAILED) {
		other->bytes_ = {};
		return true;
	}
	if (mmap(bytes_.data(), bytes_.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		mprotect(bytes_.data(), bytes_.size(), PROT_NONE);
	return false;
}

void Mapping::replaceWith(int fd, uint64_t offset)
{
	map(bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
	    offset);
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
