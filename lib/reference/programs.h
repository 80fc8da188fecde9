// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/task.h>

#include "forms.h"
#include "streams.h"

/// The programs of the reference workloads. A wrong hint can hang silicon, so their task words are
/// those that Apple's compiler writes for the same operations, down to its whims.
namespace ane::reference
{

ProgramParts binaryProgram(Generation generation, PlanarOp operation);
ProgramParts addScalarProgram(Generation generation, Half scalar);
/// ReLU without a table.
ProgramParts activationProgram(Generation generation, const std::optional<isa::TableWords> &table);

/// The shapes that convolutionProgram() has coefficients for.
isa::Convolution smallConvolution(Generation generation);
ProgramParts convolutionProgram(Generation generation, const isa::Coefficients &coefficients);

/// Each row of the input times a square matrix, given as [output][input].
uint32_t matrixSize(Generation generation);
ProgramParts matrixProgram(Generation generation, const isa::Coefficients &coefficients);

/// H13 only.
ProgramParts concatProgram();

/// Task i adds @p addend(i): the first to the input, and the rest to the output in place.
ProgramParts chainProgram(Generation generation, uint32_t tasks, Half (*addend)(uint32_t));

} // namespace ane::reference
