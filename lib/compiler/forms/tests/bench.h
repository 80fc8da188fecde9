// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "store.h"

#include <random>

namespace ane::compiler::forms
{

/// A position in a block, by its axes.
using Index = Shape;

/// What a step must give.
struct Promise {
	std::function<double(const Index &)> value;
	/// Roughly the operations in each value. Of a dear result, only a sample is computed.
	uint64_t cost = 1;
	double relative = 1e-3;
	double absolute = 1e-3;
};

/// Runs one step in the datapath, on dirty memory.
class Bench : public Store
{
public:
	Bench(Generation chip, uint32_t seed) : Store(chip), random_(seed) {}

	uint32_t between(uint32_t least, uint32_t most);
	bool oneIn(uint32_t times) { return between(1, times) == 1; }
	uint32_t oneOf(std::initializer_list<uint32_t> values);
	std::vector<Half> halves(size_t count, double limit);

	/// The axes lie in any order, with or without gaps.
	Block result(const Shape &shape);
	/// The same with values up to @p limit. It may be one batch, repeated.
	Block source(const Shape &shape, double limit = 1);
	/// Gives new values to a block that padded() made, or whose strides have been changed.
	Block filled(const Block &block, double limit = 1);

	/// An axis of size 1 is repeated.
	double at(const Block &block, const Index &index) const;

	/// What is wrong, or nothing: a rule or the driver's check that the tasks break, a value,
	/// or a write outside the lines of @p y.
	std::string run(const Step &step, const Block &y, const Promise &promise);

private:
	std::vector<std::byte> &memoryOf(BufferId buffer);
	std::string execute(std::span<Description> tasks);
	std::string checkValues(const Block &y, const Promise &promise);
	std::string checkOutside(const Block &y);

	std::mt19937 random_;
	std::map<BufferId, std::vector<std::byte>> memory_;
};

} // namespace ane::compiler::forms
