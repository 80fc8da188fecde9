// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <fmt/format.h>

#include <cerrno>

namespace ane
{

uint64_t Buffer::size() const
{
	return impl_->memory().size();
}

bool Buffer::writable() const
{
	return impl_->memory().writable();
}

std::span<std::byte> Buffer::bytes() const
{
	Memory &memory = impl_->memory();
	const Memory::CpuAccess access(memory, memory.all(),
				       writable() ? Access::Write : Access::Read);

	if (const std::optional<Error> error = memory.failure(memory.all()))
		throw Error(error->code(),
			    fmt::format("part of the buffer holds no result: {}", error->what()));
	return memory.bytes();
}

std::span<std::byte> Buffer::uncheckedBytes() const
{
	return impl_->memory().bytes();
}

void Buffer::markWritten(uint64_t offset, uint64_t count) const
{
	if (count == 0 || offset > size() || count > size() - offset)
		throw Error(EINVAL, fmt::format("a buffer of {} bytes has no {} from offset {}",
						size(), count, offset));
	if (!writable())
		throw Error(EACCES, "the buffer was shared read-only");

	const Memory::CpuAccess access(impl_->memory(), { offset, count }, Access::Write);
	impl_->memory().markGood({ offset, count });
}

UniqueFd Buffer::exportDmaBuf() const
{
	return impl_->memory().publish();
}

uint32_t Buffer::handle() const
{
	return impl_->handle();
}

uint64_t Buffer::mapOffset() const
{
	return impl_->mapOffset();
}

} // namespace ane
