// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>

/// A lookup table is 16-bit words at these positions, padded to 0x80 bytes.
namespace ane::table
{

/// At or beyond the limits, the result is fixed.
constexpr size_t low = 0;
constexpr size_t high = 1;
constexpr size_t below = 2;
constexpr size_t above = 3;
constexpr size_t knots = 4;
constexpr int intervals = 32;
/// A slope and then an intercept, for inputs beyond the knots.
constexpr size_t leftLine = 37;
constexpr size_t rightLine = 39;
/// A signed integer: knots lie 2^-shift apart.
constexpr size_t shift = 41;
constexpr size_t form = 42;
constexpr size_t wordCount = 43;

constexpr unsigned modeMask = 0x1f;
constexpr unsigned symmetryShift = 5;

enum Mode : unsigned {
	/// The knots start at 0, have 0 in their middle, or end at 0.
	ModePositive = 0,
	ModeCentred = 1,
	ModeNegative = 2,
	ModeFraction = 3,
	ModeFloor = 4,
	ModeRoot = 5,
	ModeReciprocalRoot = 6,
	ModeReciprocal = 7,
	ModeLog2 = 9,
	ModeExp2 = 10,
};

enum Symmetry : unsigned {
	SymmetryNone = 0,
	SymmetryOdd = 3,
	/// Negative inputs give 0.
	SymmetryPositive = 6,
};

} // namespace ane::table
