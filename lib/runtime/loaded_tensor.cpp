// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "loaded_tensor.h"

#include "placement.h"
#include "support.h"

#include <ane/text.h>

#include <algorithm>

namespace ane
{
namespace
{

/// As withContext(), but the name is only made for an error.
template <typename Work>
auto naming(const LoadedTensorImpl &tensor, Work work)
try {
	return work();
} catch (const Error &error) {
	fail(error.code(), "{}: {}", tensor.describe(), error.what());
}

bool holdsBytes(const LoadedTensor &tensor)
{
	return sizeOf(tensor.type()) == 1;
}

Buffer bufferOf(Contents &contents)
{
	const std::lock_guard guard(contents.lock);
	return contents.buffer;
}

/// An input's tiles may reach further than those of the output that it is bound to.
void enlarge(Contents &contents, uint64_t size)
{
	contents.await(Access::Write);

	const Buffer old = bufferOf(contents);
	const Buffer larger = implOf(old).device().allocate(size);
	const Memory::CpuAccess access(implOf(old).memory(), { 0, old.size() }, Access::Read);
	std::ranges::copy(old.uncheckedBytes(), larger.uncheckedBytes().begin());

	const std::lock_guard guard(contents.lock);
	if (contents.spare)
		contents.spare = implOf(old).device().allocate(size);
	contents.buffer = larger;
}

} // namespace

void Contents::await(Access access)
{
	std::unique_lock guard(lock);
	const std::optional<Fence> last = writer;
	const std::vector<Fence> others = access == Access::Write ? readers : std::vector<Fence>();
	guard.unlock();

	if (last)
		implOf(*last).wait(FenceImpl::forever);
	for (const Fence &reader : others)
		implOf(reader).wait(FenceImpl::forever);
}

std::optional<Error> Contents::whyNoResult()
{
	const std::lock_guard guard(lock);

	if (running && *running != forkCount()) {
		running.reset();
		failure = unfinishedAtFork();
	}
	if (writer && writer->done()) {
		if (!failure)
			failure = implOf(*writer).failure();
		writer.reset();
	}
	return failure;
}

std::string LoadedTensor::Impl::describe() const
{
	return fmt::format("{}: {} '{}'", model.name(), role == Role::Input ? "input" : "output",
			   printable(port.tensor.name));
}

std::span<Half> LoadedTensor::Impl::staging()
{
	staging_.resize(elementsOf(port.tensor.dims));
	return staging_;
}

const ModelTensor &LoadedTensor::about() const
{
	return impl_->port.tensor;
}

size_t LoadedTensor::elements() const
{
	return elementsOf(dims());
}

bool LoadedTensor::finite() const
{
	const std::lock_guard guard(impl_->contents->lock);
	return impl_->contents->finite;
}

void LoadedTensor::write(DataType type, std::span<const std::byte> values)
{
	Contents &contents = *impl_->contents;
	const std::span<Half> halves = impl_->staging();
	const bool allFinite =
		naming(*impl_, [&] { return toHalves(about(), type, values, halves); });

	contents.await(Access::Write);

	const Buffer buffer = bufferOf(contents);
	const Memory::CpuAccess access(implOf(buffer).memory(), { 0, buffer.size() },
				       Access::Write);
	const std::span<std::byte> bytes = buffer.uncheckedBytes();
	const std::lock_guard guard(contents.lock);

	if (!std::exchange(contents.padded, true))
		std::ranges::fill(bytes, std::byte{});
	scatter(impl_->port.placement, halves, bytes);
	contents.finite = allFinite;
	contents.failure.reset();
	contents.running.reset();
	contents.writer.reset();
}

void LoadedTensor::read(DataType type, std::span<std::byte> values) const
{
	Contents &contents = *impl_->contents;
	const std::span<Half> halves = impl_->staging();

	contents.await(Access::Read);
	if (const std::optional<Error> error = contents.whyNoResult())
		fail(error->code(), "{} holds no result: {}", impl_->describe(), error->what());

	const Buffer buffer = bufferOf(contents);
	const Memory::CpuAccess access(implOf(buffer).memory(), { 0, buffer.size() }, Access::Read);

	gather(impl_->port.placement, buffer.uncheckedBytes(), halves);
	if (const auto index = finite() ? firstInfinite(halves) : std::nullopt)
		fail(EOVERFLOW,
		     "{} is not finite at {}, though every input was: a layer overflowed float16 "
		     "or "
		     "divided by zero. To find which, run it on the simulated device (--sim)",
		     impl_->describe(), positionIn(dims(), *index));
	naming(*impl_, [&] { fromHalves(about(), halves, type, values); });
}

void LoadedTensor::bind(const LoadedTensor &other)
{
	Impl &mine = *impl_;
	const Impl &theirs = *other.impl_;

	if (mine.role != Role::Input)
		fail(EINVAL, "{} can't be bound: bind the input to it", mine.describe());
	if (dims() != other.dims() ||
	    (type() != other.type() && (holdsBytes(*this) || holdsBytes(other))))
		fail(EINVAL, "{} is {} {}, so it can't share the memory of {}, which is {} {}",
		     mine.describe(), toString(type()), toString(dims()), theirs.describe(),
		     toString(other.type()), toString(other.dims()));
	// The host rounds and saturates integers as it reads them, and the engine would see
	// neither.
	if (theirs.source && holdsBytes(other))
		fail(EINVAL, "{} can't be bound to {}, whose integers are only made by read()",
		     mine.describe(), theirs.describe());
	if (!lieAlike(mine.port.placement, theirs.port.placement))
		fail(EINVAL,
		     "{} and {} lie differently in memory: compile both as plain tensors "
		     "(CompileOptions::plain, --plain), or copy the values with read() and write()",
		     mine.describe(), theirs.describe());

	Contents &contents = *theirs.contents;
	const uint64_t needed = partsOf(mine.model).buffers[mine.port.placement.buffer];

	naming(mine, [&] { implOf(mine.device).adopt(bufferOf(contents)); });
	if (bufferOf(contents).size() < needed)
		enlarge(contents, needed);

	const std::lock_guard guard(contents.lock);
	if (theirs.source == mine.owner && !contents.spare)
		contents.spare = mine.device.allocate(contents.buffer.size());
	mine.contents = theirs.contents;
	mine.source = theirs.source;
}

void LoadedTensor::markFailed(const Error &reason)
{
	// No errno is 0, or above 4095.
	const bool valid = reason.code() > 0 && reason.code() < 4096;
	const std::lock_guard guard(impl_->contents->lock);

	impl_->contents->failure.emplace(valid ? reason.code() : EIO, reason.what());
}

} // namespace ane
