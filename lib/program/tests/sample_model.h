// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A model made by hand, of three jobs, two programs and five layers. It adds 1, 2, 4, 8 and 1.
#pragma once

#include "model_data.h"
#include "programs.h"

namespace ane::test
{

constexpr float sampleSum = 16;
constexpr size_t sampleElements = 64;
constexpr uint64_t samplePage = 0x4000;

inline Half powerOfTwo(uint32_t task)
{
	return Half::from(2 << task);
}

/// @p middle gives the addends of the second job's tasks, which work in place.
inline ModelParts sampleParts(Generation generation, Half (*middle)(uint32_t) = powerOfTwo)
{
	enum : uint32_t {
		In,
		Out,
		Scratch
	};
	const Dims dims{ 2, 32 };
	const auto at = [](uint32_t buffer, uint64_t offset) {
		return Placement{ buffer, offset, { { sampleElements, 64 } } };
	};
	ProgramParts outer =
		reference::chainProgram(generation, 1, [](uint32_t) { return Half::from(1); });
	ModelParts parts;

	// No task reads them, and they are easy to find in a file.
	outer.constants.assign(0x100, std::byte{ 'W' });
	outer.constantsSize = 0;
	parts.generation = generation;
	parts.compiler = "by hand";
	parts.programs = { outer.assemble("outer"),
			   reference::chainProgram(generation, 3, middle).assemble("middle") };
	parts.buffers = { samplePage, samplePage, 2 * samplePage };
	parts.inputs = { { { "x", DataType::Float32, dims }, at(In, 0) } };
	parts.outputs = { { { "y", DataType::Float32, dims }, at(Out, 0) } };

	const auto add = [&](uint32_t number, const Placement &from, const Placement &to) {
		const Program &program = parts.programs[number];

		parts.runs.push_back({ number,
				       { { program.inputs()[0].index, from.buffer, from.offset },
					 { program.outputs()[0].index, to.buffer, to.offset } } });
		for (uint32_t task = 0; task < program.taskCount(); task++) {
			const std::string node = "node" + std::to_string(parts.layers.size());

			parts.layers.push_back({ { "add",
						   { node },
						   node + ":0",
						   dims,
						   { { "add a scalar", Evidence::Apple, 1 } },
						   { .tasks = 1, .tasksByEvidence = { 0, 1, 0 } } },
						 to });
		}
	};
	add(0, at(In, 0), at(Scratch, 0));
	add(1, at(Scratch, 0), at(Scratch, samplePage));
	add(0, at(Scratch, samplePage), at(Out, 0));
	return parts;
}

inline Model sampleModel(Generation generation)
{
	return assemble(sampleParts(generation), "sample");
}

} // namespace ane::test
