// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>
#include <cstdint>

/// Documentation/operators.rst states these.
namespace ane::compiler::front
{

constexpr int64_t oldestOpset = 7;
constexpr int64_t newestOpset = 25;

/// The most that a protocol buffer can hold. External data comes on top.
constexpr uint64_t largestFile = uint64_t{ 1 } << 31;
constexpr size_t mostNodes = 1 << 18;
/// Nodes, tensors, names and attributes of one file, all told.
constexpr size_t mostItems = 1 << 22;
constexpr size_t longestName = 1 << 14;

constexpr size_t mostAxes = 8;
/// In one tensor, and in the weights of all layers together.
constexpr int64_t mostElements = int64_t{ 1 } << 31;
/// Layers and constants, before any are fused.
constexpr size_t mostTensors = 1 << 20;
/// Slices that one Gather, Pad, Tile or reversed Slice may be put together from.
constexpr size_t mostPieces = 4096;

/// What folding may use: a fixed amount, and more for each byte of the graph's constants.
constexpr int64_t foldingBytes = 256 << 20;
constexpr int64_t foldingBytesPerByte = 8;
constexpr int64_t foldingSteps = 1 << 29;
constexpr int64_t foldingStepsPerByte = 32;

constexpr double largestHalf = 65504;
constexpr double smallestNormalHalf = 0x1p-14;
constexpr double smallestHalf = 0x1p-24;

/// What a mask puts in place of minus infinity. Three of them add up to a finite float16.
constexpr double masked = -16384;

} // namespace ane::compiler::front
