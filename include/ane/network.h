// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/buffer.h>
#include <ane/fence.h>
#include <ane/program.h>

#include <ranges>
#include <string_view>

namespace ane
{

/// An input or an output of a network, and the buffer behind it. The buffer starts zeroed and
/// keeps its contents between runs.
///
/// After a run fails or is refused, its outputs hold no result until a job or write() replaces
/// them. Whoever reads those bytes gets the run's error, and a job that needs them is cancelled.
class Tensor
{
public:
	const Tile &tile() const { return *tile_; }
	const std::string &name() const { return tile_->name; }
	const Shape &shape() const { return tile_->layout.shape; }
	const Layout &layout() const { return tile_->layout; }

	/// Takes exactly shape().elements() dense values, once the jobs that were started on the
	/// same bytes have ended. Floats are rounded to nearest. A write that is refused changes
	/// nothing.
	ANE_EXPORT void write(std::span<const Half> values);
	ANE_EXPORT void write(std::span<const float> values);
	ANE_EXPORT void write(const Array &array);
	/// With Values::Raw, a NaN goes in too.
	ANE_EXPORT void write(std::span<const Half> values, Values mode);

	/// Integers of any type. One that float16 would change is refused.
	template <std::ranges::common_range Integers>
	requires std::integral<std::ranges::range_value_t<Integers>>
	void write(const Integers &values)
	{
		writeExactly(std::vector<double>(std::begin(values), std::end(values)));
	}

	/// Gives dense values, once the jobs that were started to write them have ended.
	ANE_EXPORT void read(std::span<Half> values) const;
	ANE_EXPORT void read(std::span<float> values) const;
	Array readArray() const { return { shape(), read<Half>() }; }

	template <typename T>
	std::vector<T> read() const
	{
		std::vector<T> values(shape().elements());
		read(std::span(values));
		return values;
	}

	/// The tile().size bytes that the engine sees, laid out as layout() says. Waits and throws
	/// as read() does, and for an input also waits as write() does. Ask again after each run.
	ANE_EXPORT std::span<std::byte> bytes() const;

	/// Says that the caller has replaced the tensor through a pointer. Only one that held no
	/// result needs this.
	ANE_EXPORT void markWritten();

	/// From now on the tensor holds no result, for this reason.
	ANE_EXPORT void markFailed(const Error &reason);

	const Buffer &buffer() const { return buffer_; }
	uint64_t offset() const { return offset_; }

	/// Later runs use @p buffer in place of the present one. Another Device's is imported as a
	/// dma-buf. @p offset is a multiple of 64, or on the M2 family of 16384.
	ANE_EXPORT void bind(const Buffer &buffer, uint64_t offset = 0);

	/// Shares the memory of @p other, which has the same layout: one network's output becomes
	/// another's input with no copy.
	ANE_EXPORT void bind(const Tensor &other);

	Tensor(Tensor &&) = default;
	Tensor(const Tensor &) = delete;
	Tensor &operator=(const Tensor &) = delete;
	Tensor &operator=(Tensor &&) = delete;
	~Tensor() = default;

private:
	friend class Network;
	friend struct Handles;
	Tensor(const Program &program, const Tile &tile, Buffer buffer);

	std::string describe() const;
	void requireElements(size_t count) const;
	void requireResult() const;
	void requireWritable() const;
	std::span<std::byte> uncheckedBytes() const;
	template <typename T, typename... Mode>
	void packFrom(std::span<const T> values, Mode... mode);
	template <typename T>
	void unpackTo(std::span<T> values) const;
	ANE_EXPORT void writeExactly(std::span<const double> integers);

	const Program *program_;
	const Tile *tile_;
	Buffer buffer_;
	uint64_t offset_ = 0;
};

struct RunOptions {
	/// The job's deadline, from its start, or 0 for the default. One below Limits::minTimeout
	/// is raised to that, and one above Limits::maxTimeout is refused.
	std::chrono::milliseconds timeout{ 0 };
	/// The job starts after these, and fails with ECANCELED if one of them failed. The jobs of
	/// one Device run in order without this.
	std::span<const Fence> after{};
};

/// A program that is loaded on a device, with its tensors. It keeps the device open. Use a network
/// from one thread at a time; different networks need no locking.
class Network
{
public:
	ANE_EXPORT Network(Network &&other) noexcept;
	ANE_EXPORT Network &operator=(Network &&other) noexcept;
	ANE_EXPORT ~Network();

	ANE_EXPORT const Program &program() const;

	/// In the order of Program::inputs() and outputs(). They stay valid if the network moves.
	ANE_EXPORT std::span<Tensor> inputs();
	ANE_EXPORT std::span<Tensor> outputs();

	/// Throw ENOENT, naming the tensors that there are.
	ANE_EXPORT Tensor &input(size_t index);
	ANE_EXPORT Tensor &input(std::string_view name);
	ANE_EXPORT Tensor &output(size_t index);
	ANE_EXPORT Tensor &output(std::string_view name);

	/// The buffer behind any of Program::tiles(), scratch included.
	ANE_EXPORT const Buffer &buffer(unsigned tile) const;

	/// Runs the program and waits for it, with one system call and no allocation.
	ANE_EXPORT void run(const RunOptions &options = {});

	/// Queues a run with the buffers that are bound now. With Limits::queuedJobs unfinished,
	/// first waits for one to end.
	ANE_EXPORT Fence start(const RunOptions &options = {});

private:
	friend struct Handles;
	class Impl;
	explicit Network(std::unique_ptr<Impl> impl);

	std::unique_ptr<Impl> impl_;
};

} // namespace ane
