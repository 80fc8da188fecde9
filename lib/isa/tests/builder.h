// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "forms.h"
#include "streams.h"

/// The forms, already encoded, for tests that go on to change single fields.
namespace ane::builder
{

using isa::append;
using isa::Coefficients;
using isa::Convolution;
using isa::TableWords;

inline Task planar(Generation generation, const Shape &shape, TaskKind kind,
		   PlanarOp operation = OpAdd)
{
	return isa::encode(generation, isa::planar(shape, kind, operation));
}

inline Task bypass(Generation generation, const Shape &shape, unsigned activeNe)
{
	return isa::encode(generation, isa::bypass(isa::encoderOf(generation), shape, activeNe));
}

inline Task convolution(Generation generation, const Convolution &plan)
{
	return isa::encode(generation, isa::convolution(plan));
}

/// Appends streams to @p constants for the task as it now is, and points it at them.
inline void addCoefficients(Task &task, const Coefficients &coefficients,
			    std::vector<std::byte> &constants)
{
	const isa::Neural neural{ .activeNe = task.get(Field::ActiveNe),
				  .ocgSize = task.get(Field::OcgSize) };
	const Shape output{ task.get(Field::Groups), task.get(Field::Cout), 1, 1 };

	isa::encodeStreams(task, isa::packStreams(isa::encoderOf(task.generation()), output, neural,
						  coefficients, constants));
}

} // namespace ane::builder
