// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "tasks.h"

namespace ane::compiler::forms
{

/// Matrices in scratch whose rows lie side by side, a few at a time. Each such block is one
/// engine's stream of weights, so the matrices can be the left factors of products.
class Woven
{
public:
	/// The rows of a full round.
	static constexpr uint32_t roundRows = 128;

	/// A block for rows of @p width.
	static uint32_t blockSize(uint32_t width, uint32_t rows = roundRows);

	/// @p shape has a channel for each row. A round may have half the rows.
	Woven(const Target &target, const Shape &shape, uint32_t rows = roundRows);

	/// For the task that writes them.
	Operand result(const Area &area) const;
	/// A task that copies @p x into them, in either unit.
	Description weave(const Block &x, bool planar) const;
	/// A task that multiplies some of them by sources of @p width, and has no operands yet.
	Description multiply(Range groups, Range rows, uint32_t width, bool lastRead) const;

private:
	const Target &target_;
	Shape shape_;
	uint32_t weave_;
	uint32_t block_;
	uint64_t group_;
	BufferId buffer_;
};

} // namespace ane::compiler::forms
