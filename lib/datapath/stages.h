// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/engine.h>

#include "geometry.h"
#include "kernels.h"
#include "rules.h"
#include "table.h"
#include "workers.h"

#include <memory>

/// The steps of executing one task.
namespace ane::datapath
{

/// Values of Field::PadMode.
constexpr uint32_t padZeros = 0;
constexpr uint32_t padLowest = 1;
constexpr uint32_t padNearest = 2;
/// The value of Field::OpMode for a maximum over channels.
constexpr uint32_t modeMaximum = 3;

/// Values go through each step this many at a time, in double precision.
constexpr size_t batchSize = 512;
struct alignas(lineSize) Batch : std::array<double, batchSize> {
};

/// Ends a task. Engine::execute() turns it into an Outcome.
class Stop : public Error
{
public:
	Stop(Status status, const std::string &reason);
	explicit Stop(const isa::Violation &violation);

	Status status() const { return status_; }

private:
	Status status_;
};

int errnoOf(Status status);

/// These name the field and its value.
[[noreturn]] void hang(const Task &task, Field field, std::string_view why, unsigned lane = 0);
[[noreturn]] void refuse(const Task &task, Field field, std::string_view what, unsigned lane = 0);

/// Stops if a size is zero.
void checkSizes(const Task &task);
/// Stops unless every other field has a value that the later steps can execute.
void checkTask(const Task &task);

/// Dense halves. The storage is kept from task to task, and is not touched until it is filled.
class Tensor
{
public:
	/// Leaves the values undefined.
	void reshape(const Shape &shape);

	const Shape &shape() const { return shape_; }
	std::span<Half> values() { return { storage_.get(), shape_.elements() }; }
	std::span<const Half> values() const { return { storage_.get(), shape_.elements() }; }
	/// One channel of one group; @p index counts through both.
	std::span<Half> plane(size_t index) { return values().subspan(index * area(), area()); }
	std::span<const Half> plane(size_t index) const
	{
		return values().subspan(index * area(), area());
	}

private:
	size_t area() const { return size_t{ shape_.h } * shape_.w; }

	Shape shape_{ 0, 0, 0, 0 };
	std::unique_ptr<Half[]> storage_;
	size_t capacity_ = 0;
};

/// Swaps the C and W axes.
void transpose(const Tensor &from, Tensor &to);
/// Repeats each dimension of size 1 to give @p shape.
void broadcast(const Tensor &from, const Shape &shape, Tensor &to);

/// Memory as one task sees it. A refused access stops the task.
class Bus
{
public:
	Bus(const Task &task, std::span<const uint64_t> bases, Memory &memory,
	    std::vector<std::byte> &staging, Tensor &woven)
		: task_(task), bases_(bases), memory_(memory), staging_(staging), woven_(woven)
	{
	}

	void read(Port port, uint64_t offset, std::span<std::byte> into);
	/// Fills a tensor that already has its stored shape.
	void read(Port port, Tensor &tensor);
	void write(const Tensor &tensor);

private:
	void readRows(Port port, Tensor &tensor);
	void writeRows(const Tensor &tensor);
	uint64_t address(Port port, uint64_t offset) const;
	[[noreturn]] void fault(Port port, uint64_t offset, size_t size) const;

	const Task &task_;
	std::span<const uint64_t> bases_;
	Memory &memory_;
	std::vector<std::byte> &staging_;
	Tensor &woven_;
};

/// The on-chip memory. It starts as dirt.
class L2
{
public:
	void read(const Task &task, Port port, Tensor &tensor);
	void write(const Task &task, Port port, const Tensor &tensor);

private:
	geometry::Strides locate(const Task &task, Port port, const Shape &shape);

	std::vector<std::byte> bytes_;
};

/// What the neural engines read from their streams. The storage is kept from task to task.
struct Coefficients {
	/// [tap][output], where a tap is [input channel][y][x].
	std::span<Half> panel(size_t set, size_t index)
	{
		return weights.plane(set * weights.shape().c + index);
	}
	std::span<const Half> panel(size_t set, size_t index) const
	{
		return weights.plane(set * weights.shape().c + index);
	}

	/// A set is the outputs that read the same input channels: a group, or with Unicast one
	/// channel, which has four when it is upsampled. They are cut into panels.
	size_t outputs = 0;
	size_t panelWidth = 0;
	size_t taps = 0;
	Tensor weights;
	/// [group][output channel], with BiasMode.
	std::vector<Half> biases;
	/// For each output channel of a group, if the task has a table.
	std::vector<const Lookup *> tables;

	/// Room to work in.
	std::vector<std::byte> stream;
	std::vector<Half> round;
};

void fetchCoefficients(const Task &task, Bus &bus, Tables &tables, Coefficients &out);

/// What follows the accumulator.
class OutputStage
{
public:
	OutputStage(const Task &task, const Coefficients &coefficients);
	explicit OutputStage(const Scaling &scaling) : scaling_(scaling) {}

	/// Whether it treats all planes alike.
	bool isUniform() const;
	void operator()(std::span<const double> values, size_t plane, Half *to) const;

private:
	const Kernels &kernels_ = kernels();
	Scaling scaling_;
	std::span<const Half> biases_;
	std::span<const Lookup *const> tables_;
};

/// These two return whether a sum of finite products saturated.
bool convolve(const Task &task, const Coefficients &coefficients, const OutputStage &finish,
	      const Tensor &source, Tensor &result, Workers &workers);
bool runNeural(const Task &task, const Coefficients &coefficients, const Tensor &source,
	       Tensor &result, Workers &workers);

/// Over the windows of a pool, or over channels.
void takeMaxima(const Task &task, const OutputStage &finish, const Tensor &source, Tensor &result,
		Workers &workers);
/// @p second is null for a task with one source.
void runPlanar(const Task &task, const Tensor &first, const Tensor *second, Tensor &result,
	       Workers &workers);

} // namespace ane::datapath
