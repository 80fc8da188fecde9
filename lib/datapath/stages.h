// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/engine.h>

#include "geometry.h"

#include <memory>

/// The steps of executing one task.
namespace ane::datapath
{

/// Ends a task. Engine::execute() turns it into an Outcome.
class Stop : public Error
{
public:
	Stop(Status status, const std::string &reason);

	Status status() const { return status_; }

private:
	Status status_;
};

int errnoOf(Status status);

/// These name the field and its value.
[[noreturn]] void hang(const Task &task, Field field, std::string_view why, unsigned lane = 0);
[[noreturn]] void refuse(const Task &task, Field field, std::string_view what, unsigned lane = 0);

/// Stops unless every field has a value that the later steps can execute.
void checkTask(const Task &task);

bool readsWeights(const Task &task);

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
	    std::vector<std::byte> &staging)
		: task_(task), bases_(bases), memory_(memory), staging_(staging)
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
};

/// The on-chip memory. It starts as zeros.
class L2
{
public:
	void read(const Task &task, Port port, Tensor &tensor);
	void write(const Task &task, Port port, const Tensor &tensor);

private:
	geometry::Strides locate(const Task &task, Port port, const Shape &shape);

	std::vector<std::byte> bytes_;
};

/// An activation function, as 43 words of a coefficient stream describe it.
class Table
{
public:
	/// Stops if the mode or the symmetry is not known.
	explicit Table(std::span<const std::byte, tableSize> bytes);

	Half operator()(Half input) const;
	bool operator==(const Table &) const = default;

private:
	double withinLimits(double x) const;
	double curve(double position, int origin) const;

	/// The 41 halves, as the engine reads them.
	std::array<float, 41> values_{};
	double step_ = 1;
	unsigned mode_ = 0;
	unsigned symmetry_ = 0;
};

/// What the neural engines read from their streams.
struct Coefficients {
	/// Weights for one output channel.
	size_t taps = 0;
	/// [group][output channel][input channel][y][x].
	std::vector<Half> weights;
	/// [group][output channel], with BiasMode.
	std::vector<Half> biases;
	/// Those that differ, and which one each output channel of a group uses.
	std::vector<Table> tables;
	std::vector<uint8_t> tableOfChannel;
};

Coefficients fetchCoefficients(const Task &task, Bus &bus);

void runNeural(const Task &task, const Coefficients &coefficients, const Tensor &source,
	       Tensor &result);
/// @p second is null for a task with one source.
void runPlanar(const Task &task, const Tensor &first, const Tensor *second, Tensor &result);

} // namespace ane::datapath
