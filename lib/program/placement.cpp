// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Moves halves between row-major order and any strides. Every case is a stack of planes, each of
// which is copied row by row or transposed.
#include "placement.h"

#include <algorithm>
#include <cstring>

namespace ane
{

namespace
{

constexpr size_t half = sizeof(Half);

/// An axis, with its strides in bytes on both sides.
struct Step {
	size_t size = 1;
	size_t from = half;
	size_t to = half;

	bool operator==(const Step &) const = default;
};

struct Steps {
	std::array<Step, limits::modelAxes> all{};
	size_t count = 0;

	/// Removes the innermost axis that @p wanted accepts.
	template <typename Wanted>
	std::optional<Step> take(Wanted wanted)
	{
		for (size_t i = count; i--;) {
			if (const Step step = all[i]; wanted(step)) {
				std::copy(&all[i] + 1, all.data() + count--, &all[i]);
				return step;
			}
		}
		return {};
	}

	bool operator==(const Steps &) const = default;
};

/// From row-major order to the placement, with neighbours joined where their strides allow.
Steps stepsTo(const Placement &placement)
{
	Steps steps;
	size_t dense = half;

	for (const Placement::Axis &axis : placement.axes) {
		Step *outer = steps.count ? &steps.all[steps.count - 1] : nullptr;

		if (axis.size == 1)
			continue;
		if (outer && outer->to == axis.size * axis.stride)
			*outer = { outer->size * axis.size, 0, axis.stride };
		else
			steps.all.at(steps.count++) = { axis.size, 0, axis.stride };
	}
	for (size_t i = steps.count; i--; dense *= steps.all[i].size)
		steps.all[i].from = dense;
	return steps;
}

void copyEach(const std::byte *from, std::byte *to, Step outer, Step inner)
{
	for (size_t i = 0; i < outer.size; i++, from += outer.from, to += outer.to)
		for (size_t j = 0; j < inner.size; j++)
			std::memcpy(to + j * inner.to, from + j * inner.from, half);
}

void copyRows(const std::byte *from, std::byte *to, Step rows, Step row)
{
	for (size_t i = 0; i < rows.size; i++)
		std::memcpy(to + i * rows.to, from + i * rows.from, row.size * half);
}

constexpr size_t block = 8;
using Lanes = uint16_t __attribute__((vector_size(block * half)));

/// Three perfect shuffles transpose eight rows of eight.
void transposeBlock(const std::byte *from, size_t fromStride, std::byte *to, size_t toStride)
{
	std::array<Lanes, block> rows;

#pragma GCC unroll 8
	for (size_t i = 0; i < block; i++)
		std::memcpy(&rows[i], from + i * fromStride, sizeof(Lanes));
#pragma GCC unroll 3
	for (int round = 0; round < 3; round++) {
		const std::array<Lanes, block> old = rows;

#pragma GCC unroll 4
		for (size_t i = 0; i < block / 2; i++) {
			const Lanes a = old[i];
			const Lanes b = old[i + block / 2];

			rows[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
			rows[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
		}
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < block; i++)
		std::memcpy(to + i * toStride, &rows[i], sizeof(Lanes));
}

/// @p across is contiguous in the source, and @p down in the destination.
void transpose(const std::byte *from, std::byte *to, Step across, Step down)
{
	// So many rows at once fill a line of the destination.
	constexpr size_t band = 4 * block;

	// A last block that would not be whole overlaps the one before it.
	for (size_t top = 0; top < down.size; top += band) {
		for (size_t i = 0; i < across.size; i += block) {
			const size_t x = std::min(i, across.size - block);

			for (size_t j = top; j < std::min(top + band, down.size); j += block) {
				const size_t y = std::min(j, down.size - block);

				transposeBlock(from + y * down.from + x * half, down.from,
					       to + x * across.to + y * half, across.to);
			}
		}
	}
}

/// The same for a source of short rows with no gaps, such as pixels or the phases of a stride.
template <size_t width>
void deal(const std::byte *__restrict from, std::byte *__restrict to, Step across, Step down)
{
	for (size_t x = 0; x < width; x++)
		for (size_t y = 0; y < down.size; y++)
			std::memcpy(to + x * across.to + y * half, from + (y * width + x) * half,
				    half);
}

using PlaneCopy = void (*)(const std::byte *, std::byte *, Step, Step);

PlaneCopy transposerFor(Step across, Step down)
{
	constexpr std::array<PlaneCopy, 3> dealers{ deal<2>, deal<3>, deal<4> };

	if (across.size >= block && down.size >= block)
		return transpose;
	if (down.from == across.size * half && across.size - 2 < dealers.size())
		return dealers[across.size - 2];
	return copyEach;
}

template <typename Visit>
void forEachPlane(std::span<const Step> steps, const std::byte *from, std::byte *to,
		  const Visit &visit)
{
	if (steps.empty()) {
		visit(from, to);
		return;
	}
	for (size_t i = 0; i < steps[0].size; i++)
		forEachPlane(steps.subspan(1), from + i * steps[0].from, to + i * steps[0].to,
			     visit);
}

void copy(Steps steps, const std::byte *from, std::byte *to)
{
	const auto any = [](const Step &) { return true; };
	const auto readInOrder = [](const Step &step) { return step.from == half; };
	const auto writtenInOrder = [](const Step &step) { return step.to == half; };
	std::optional<Step> inner = steps.take(writtenInOrder);
	std::optional<Step> outer;
	PlaneCopy plane = copyEach;

	if (inner && readInOrder(*inner))
		plane = copyRows;
	else if (inner && (outer = steps.take(readInOrder)))
		plane = transposerFor(*outer, *inner);
	if (!inner)
		inner = steps.take(any);
	if (!outer)
		outer = steps.take(any);
	forEachPlane(std::span(steps.all).first(steps.count), from, to,
		     [&](const std::byte *source, std::byte *destination) {
			     plane(source, destination, outer.value_or(Step{}),
				   inner.value_or(Step{}));
		     });
}

} // namespace

uint64_t endOf(const Placement &placement)
{
	uint64_t end = placement.offset + half;

	for (const Placement::Axis &axis : placement.axes) {
		if (!axis.size)
			return placement.offset;
		end += (axis.size - 1) * axis.stride;
	}
	return end;
}

bool lieAlike(const Placement &one, const Placement &other)
{
	return one.offset == other.offset && stepsTo(one) == stepsTo(other);
}

void scatter(const Placement &placement, std::span<const Half> dense, std::span<std::byte> buffer)
{
	if (!dense.empty())
		copy(stepsTo(placement), as_bytes(dense).data(), &buffer[placement.offset]);
}

void gather(const Placement &placement, std::span<const std::byte> buffer, std::span<Half> dense)
{
	Steps steps = stepsTo(placement);

	for (Step &step : steps.all)
		std::swap(step.from, step.to);
	if (!dense.empty())
		copy(steps, &buffer[placement.offset], as_writable_bytes(dense).data());
}

} // namespace ane
