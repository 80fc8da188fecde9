// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>

#include "registers.h"

#include <list>
#include <memory>

namespace ane::datapath
{

using TableBytes = std::span<const std::byte, tableSize>;

/// An activation function, as 43 words of a coefficient stream describe it.
class Table
{
public:
	/// Stops if the mode or the symmetry is not known.
	explicit Table(TableBytes bytes);

	Half operator()(Half input) const;

private:
	double withinLimits(double x) const;
	double curve(double position, int origin) const;

	/// The 41 halves, as the engine reads them.
	std::array<float, 41> values_{};
	double step_ = 1;
	unsigned mode_ = 0;
	unsigned symmetry_ = 0;
};

/// A table that can remember its answers.
class Lookup
{
public:
	explicit Lookup(TableBytes bytes);

	bool isFor(TableBytes bytes) const;
	/// Tells it that about so many values are coming. With enough, it begins to remember.
	void expect(uint64_t values);
	/// Several threads may call this at once.
	void apply(std::span<Half> values) const;

private:
	std::array<std::byte, tableSize> bytes_{};
	Table table_;
	uint64_t expected_ = 0;
	/// By the bits of the input.
	std::unique_ptr<uint16_t[]> answers_;
};

/// The tables that an engine has met lately.
class Tables
{
public:
	/// Forgets some, and so is for the start of a task with about @p values to look up.
	void begin(uint64_t values);
	const Lookup &find(TableBytes bytes);

private:
	/// The last used first.
	std::list<Lookup> lookups_;
	uint64_t values_ = 0;
};

} // namespace ane::datapath
