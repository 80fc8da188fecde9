// SPDX-License-Identifier: GPL-2.0-only OR MIT
// An engine's stream is the table, if any, and then for each group its rounds, padded to a line. A
// round is the biases of its lanes, and then their weights with the lane fastest.
#include "coefficients.h"

#include "tasks.h"

#include <cstring>

namespace ane::compiler::forms
{

namespace
{

/// A sparse round gives the length of its blocks in this many bytes.
constexpr size_t lengthBytes = 3;
constexpr uint32_t phases = 4;
constexpr uint16_t magnitudeBits = INT16_MAX;

std::byte *put(std::byte *to, std::span<const Half> values)
{
	std::memcpy(to, values.data(), values.size_bytes());
	return to + values.size_bytes();
}

/// The engines that get any of @p outputs channels.
uint32_t enginesFor(uint32_t outputs)
{
	return std::min(outputs, neuralEngines);
}

/// Calls @p visit with the channels that an engine takes in each round. The last round is spread
/// evenly, and the lower engines take one more.
template <typename Visit>
void forEachRound(const Slice &slice, uint32_t engine, Visit &&visit)
{
	const uint32_t engines = 1U << activeFor(slice.outputs.count);

	for (uint32_t done = 0; done < slice.outputs.count; done += engines << slice.ocgSize) {
		const uint32_t all = std::min(slice.outputs.count - done, engines << slice.ocgSize);
		const uint32_t each = all / engines;
		const uint32_t more = all % engines;

		if (const uint32_t lanes = each + (engine < more))
			visit(Range{ slice.outputs.first + done + engine * each +
					     std::min(engine, more),
				     lanes });
	}
}

uint32_t tapsOf(const Packing &packing)
{
	return packing.inputs * packing.height * packing.width;
}

/// A sparse round's length and masks.
uint64_t framingBytes(const Packing &packing, uint32_t lanes)
{
	if (!packing.sparseBlock)
		return 0;

	const uint64_t slots = packing.inputs * phases * divideUp(packing.height, 2) *
			       divideUp(packing.width, 2) * roundUp(lanes, packing.laneUnit);
	return lengthBytes + divideUp(slots, packing.sparseBlock) * (packing.sparseBlock / 8);
}

uint64_t streamBytes(const Packing &packing, const Slice &slice, uint32_t engine, uint32_t laneUnit)
{
	uint64_t group = 0;

	forEachRound(slice, engine, [&](Range lanes) {
		group += roundUp(lanes.count, laneUnit) * (tapsOf(packing) + packing.biased) *
				 sizeof(Half) +
			 framingBytes(packing, lanes.count);
	});
	return (packing.tabled ? tableSize : 0) + slice.groups.count * roundUp(group, lineSize);
}

/// Writes a length and then blocks, each a mask and the values whose bits are set, over zeros.
class SparseWriter
{
public:
	SparseWriter(std::byte *to, uint32_t block)
		: start_(to), end_(to + lengthBytes), block_(block), used_(block)
	{
	}

	/// The next @p count slots hold @p values, or nothing if that is null.
	void add(const Half *values, uint32_t count)
	{
		while (count) {
			if (used_ == block_) {
				mask_ = end_;
				end_ += block_ / 8;
				used_ = bits_ = 0;
			}

			const uint32_t taken = std::min(count, block_ - used_);
			if (values) {
				bits_ |= ((1U << taken) - 1) << used_;
				mask_[0] = static_cast<std::byte>(bits_);
				if (bits_ >> 8)
					mask_[1] = static_cast<std::byte>(bits_ >> 8);
				end_ = put(end_, { values, taken });
				values += taken;
			}
			used_ += taken;
			count -= taken;
		}
	}

	void addSkippingZeros(std::span<const Half> values)
	{
		for (const Half &value : values)
			add(value.bits & magnitudeBits ? &value : nullptr, 1);
	}

	std::byte *finish()
	{
		const size_t length = end_ - start_ - lengthBytes;

		std::memcpy(start_, &length, lengthBytes);
		return end_;
	}

private:
	std::byte *start_;
	std::byte *end_;
	std::byte *mask_ = nullptr;
	uint32_t block_;
	uint32_t used_;
	uint32_t bits_ = 0;
};

constexpr size_t tileSide = 8;

/// Transposes a square of halves. Strides count halves.
void transposeTile(const Half *from, size_t fromStride, std::byte *to, size_t toStride)
{
	using Row = uint16_t __attribute__((vector_size(tileSide * sizeof(Half))));
	Row tile[tileSide];
	Row next[tileSide];

#pragma GCC unroll 8
	for (size_t i = 0; i < tileSide; i++)
		std::memcpy(&tile[i], from + i * fromStride, sizeof(Row));
#pragma GCC unroll 3
	for (size_t pass = 0; pass < lg(tileSide); pass++) {
#pragma GCC unroll 4
		for (size_t i = 0; i < tileSide / 2; i++) {
			const Row a = tile[i];
			const Row b = tile[i + tileSide / 2];

			next[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
			next[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
		}
		std::memcpy(tile, next, sizeof(tile));
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < tileSide; i++)
		std::memcpy(to + i * toStride * sizeof(Half), &tile[i], sizeof(Row));
}

/// From [lane][tap] to [tap][lane].
std::byte *interleave(const Half *from, size_t lanes, size_t taps, std::byte *to)
{
	const size_t tiledLanes = lanes - lanes % tileSide;
	const size_t tiledTaps = taps - taps % tileSide;
	const auto at = [&](size_t tap, size_t lane) {
		return to + (tap * lanes + lane) * sizeof(Half);
	};

	for (size_t tap = 0; tap < tiledTaps; tap += tileSide)
		for (size_t lane = 0; lane < tiledLanes; lane += tileSide)
			transposeTile(from + lane * taps + tap, taps, at(tap, lane), lanes);
	for (size_t lane = 0; lane < lanes; lane++)
		for (size_t tap = lane < tiledLanes ? tiledTaps : 0; tap < taps; tap++)
			std::memcpy(at(tap, lane), from + lane * taps + tap, sizeof(Half));
	return at(taps, 0);
}

/// Writes the streams of a layer, over zeros.
struct Packer {
	/// Returns the stream's size.
	size_t write(const Slice &slice, uint32_t engine, std::byte *stream)
	{
		size_t size = table ? put(stream, *table) - stream : 0;

		for (uint32_t group = 0; group < slice.groups.count; group++) {
			const uint32_t first = (slice.groups.first + group) * packing.outputs;
			std::byte *to = stream + size;

			forEachRound(slice, engine, [&](Range lanes) {
				to = writeRound({ first + lanes.first, lanes.count }, to);
			});
			size = roundUp(to - stream, lineSize);
		}
		return size;
	}

	std::byte *writeRound(Range lanes, std::byte *to)
	{
		const size_t taps = tapsOf(packing);

		byLane.resize(std::max(byLane.size(), lanes.count * taps));
		for (uint32_t lane = 0; lane < lanes.count; lane++)
			kernel.read(lanes.first + lane, { &byLane[lane * taps], taps });
		if (packing.biased)
			to = put(to, std::span(kernel.biases).subspan(lanes.first, lanes.count));
		if (!packing.sparseBlock)
			return interleave(byLane.data(), lanes.count, taps, to);

		byTap.resize(byLane.size());
		interleave(byLane.data(), lanes.count, taps,
			   as_writable_bytes(std::span(byTap)).data());
		return writePhases(lanes.count, to);
	}

	/// The kernel is padded to an even size, and phase (py, px) has the taps (2y + py, 2x +
	/// px).
	std::byte *writePhases(uint32_t lanes, std::byte *to) const
	{
		const uint32_t padded = roundUp(lanes, packing.laneUnit);
		const uint32_t height = roundUp(packing.height, 2);
		const uint32_t width = roundUp(packing.width, 2);
		SparseWriter writer(to, packing.sparseBlock);
		const auto addTap = [&](uint32_t input, uint32_t y, uint32_t x) {
			if (y >= packing.height || x >= packing.width)
				return writer.add(nullptr, padded);

			const size_t tap = (input * packing.height + y) * packing.width + x;
			if (skipsZeros)
				writer.addSkippingZeros({ &byTap[tap * lanes], lanes });
			else
				writer.add(&byTap[tap * lanes], lanes);
			writer.add(nullptr, padded - lanes);
		};

		for (uint32_t input = 0; input < packing.inputs; input++)
			for (uint32_t phase = 0; phase < phases; phase++)
				for (uint32_t y = phase / 2; y < height; y += 2)
					for (uint32_t x = phase % 2; x < width; x += 2)
						addTap(input, y, x);
		return writer.finish();
	}

	const Packing &packing;
	const Kernel &kernel;
	const std::optional<isa::TableWords> &table;
	bool skipsZeros;
	std::vector<Half> byLane{};
	std::vector<Half> byTap{};
};

/// A palette of 0 and fifteen ones, and then for each channel four indices of a one.
void addNearest(std::vector<std::byte> &bytes, uint32_t channels)
{
	constexpr std::byte twoOnes{ 1 << 4 | 1 };
	std::array<Half, 16> palette;

	palette.fill({ halfOne });
	palette[0] = {};
	bytes.resize(bytes.size() + lineSize);
	put(&bytes[bytes.size() - lineSize], palette);
	bytes.insert(bytes.end(), size_t{ 2 } * channels, twoOnes);
}

/// For each channel a sparse round of [ky][kx][oy][ox], with half-pixel centres.
void addBilinear(std::vector<std::byte> &bytes, uint32_t channels, uint32_t sparseBlock)
{
	constexpr double shares[3][2]{ { 0.25, 0 }, { 0.75, 0.75 }, { 0, 0.25 } };
	std::array<std::byte, lineSize> round{};
	SparseWriter writer(round.data(), sparseBlock);

	for (const auto &vertical : shares)
		for (const auto &horizontal : shares)
			for (const double down : vertical)
				writer.addSkippingZeros(
					std::array{ Half::from(down * horizontal[0]),
						    Half::from(down * horizontal[1]) });

	std::byte *end = writer.finish();
	for (uint32_t channel = 0; channel < channels; channel++)
		bytes.insert(bytes.end(), round.data(), end);
}

} // namespace

uint64_t engineBytes(const Packing &packing, const Slice &slice)
{
	// An engine appears to keep its lanes in pairs.
	return streamBytes(packing, slice, 0, 2);
}

std::vector<isa::Streams> pack(const Target &target, const Packing &packing,
			       std::span<const Slice> slices, const Kernel &kernel,
			       const std::optional<isa::TableWords> &table)
{
	const bool skipsZeros = target.asApple && packing.sparseBlock;
	std::vector<isa::Streams> all;
	uint64_t total = 0;

	if (packing.biased &&
	    kernel.biases.size() < slices.back().groups.first * packing.outputs + packing.outputs)
		fail(EINVAL, "a step has only {} biases", kernel.biases.size());
	for (const Slice &slice : slices) {
		isa::Streams streams{ .biased = packing.biased,
				      .tabled = packing.tabled,
				      .offset = total,
				      .format = packing.sparseBlock ? isa::WeightFormat::Sparse
								    : isa::WeightFormat::Dense };

		for (uint32_t engine = 0; engine < enginesFor(slice.outputs.count); engine++) {
			uint32_t size = streamBytes(packing, slice, engine, 1);

			if (skipsZeros)
				size = Packer{ packing, kernel, table, true }.write(
					slice, engine, std::vector<std::byte>(size).data());
			streams.engines.push_back(
				{ static_cast<uint32_t>(total - streams.offset), size });
			total += size;
		}
		all.push_back(std::move(streams));
	}

	const BufferId buffer = target.buffers.constant(
		total,
		[packing, kernel, table, skipsZeros,
		 order = std::vector(slices.begin(), slices.end())](std::span<std::byte> into) {
			Packer packer{ packing, kernel, table, skipsZeros };
			std::byte *to = into.data();

			for (const Slice &slice : order)
				for (uint32_t i = 0; i < enginesFor(slice.outputs.count); i++)
					to += packer.write(slice, i, to);
		});
	for (isa::Streams &streams : all)
		streams.tile = buffer;
	return all;
}

isa::Streams packUpsampling(const Target &target, uint32_t channels, bool bilinear)
{
	isa::Streams streams{ .format = bilinear ? isa::WeightFormat::Sparse
						 : isa::WeightFormat::Palette };
	std::vector<std::byte> bytes;

	for (uint32_t engine = 0; engine < enginesFor(channels); engine++) {
		const uint32_t start = bytes.size();
		const uint32_t share = divideUp(channels - engine, neuralEngines);

		if (bilinear)
			addBilinear(bytes, share, target.facts.sparseBlock);
		else
			addNearest(bytes, share);
		bytes.resize(roundUp(bytes.size(), lineSize));
		streams.engines.push_back({ start, static_cast<uint32_t>(bytes.size() - start) });
	}
	streams.tile = target.buffers.constant(bytes.size(), [bytes](std::span<std::byte> into) {
		std::ranges::copy(bytes, into.begin());
	});
	return streams;
}

} // namespace ane::compiler::forms
