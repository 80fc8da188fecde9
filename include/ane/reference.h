// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/program.h>

#include <functional>
#include <optional>
#include <string_view>

/// Programs with known answers, which need no file and no compiler.
namespace ane::reference
{

/// A value passes if it equals the expected one, or is within absolute + relative * |expected|.
/// An infinity must be equal, and NaN always fails.
struct Tolerance {
	double absolute = 0;
	double relative = 0;
};

/// Says how @p got differs, with the count and the first wrong element; nothing if it passes.
ANE_EXPORT std::optional<std::string> compare(const Array &got, const Array &expected,
					      const Tolerance &tolerance);

struct Workload {
	std::string name;
	/// Such as "in0 + in1".
	std::string description;
	Program program;
	Tolerance tolerance;
	/// The outputs for any inputs, from the mathematics and never from the datapath.
	std::function<std::vector<Array>(std::span<const Array> inputs)> expected;
	/// inputs() draws multiples of inputStep from -inputRange to inputRange.
	double inputRange = 4;
	double inputStep = 1.0 / 64;

	/// The same on every machine for the same seed, in the order of Program::inputs().
	ANE_EXPORT std::vector<Array> inputs(uint32_t seed = 0) const;

	/// Says which output is wrong for these inputs, and how; nothing if all are right.
	ANE_EXPORT std::optional<std::string> check(std::span<const Array> inputs,
						    std::span<const Array> outputs) const;
};

/// Both generations have "add", "mul", "max", "min", "sumsquare", "relu", "sigmoid", "conv" and
/// "matmul". H13 also has "concat". Shapes differ between generations: ask the program.
ANE_EXPORT std::vector<std::string> names(Generation generation);

/// Throws ENOENT for a name that is not in names().
ANE_EXPORT Workload make(Generation generation, std::string_view name);
ANE_EXPORT std::vector<Workload> all(Generation generation);

/// in0 + @p scalar in one task. Exact for multiples of 1/8 up to 128, so that each gives a
/// distinct program with a distinct answer.
ANE_EXPORT Workload addScalar(Generation generation, double scalar);

/// From 1 to 65535 small tasks, and constants (zeros that no task reads) of any size. Each task
/// adds to the last one's result, so the answer shows whether all of them ran.
ANE_EXPORT Workload longChain(Generation generation, uint32_t tasks,
			      uint64_t constantsSize = 0x4000);

} // namespace ane::reference
