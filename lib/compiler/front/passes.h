// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "builder.h"

namespace ane::compiler::front
{

/// Gives a simpler way to the values of a layer, or nothing. See Net::Rule.
using Rewrite = std::optional<Value>(Builder &b, TensorId id);

/// Merges neighbours of one kind, and moves views out of the way of the other rewrites.
Rewrite tidy;
/// Finds activations, normalisations and attention that were spelled out.
Rewrite recognise;
/// Moves factors, offsets, padding and activations into the layers beside them.
Rewrite fuse;
/// Moves the gain and the offset of each normalisation into the Linears that read it.
void fuseGains(Builder &b);

/// Brings the huge constants of masks within float16's range. It comes before any rewrite.
void softenMasks(Builder &b);
/// A table of GELU or SiLU is off by up to 0.007 however small the value, and a normalisation
/// magnifies that. Before one, this multiplies by a table of the gate. It comes after recognise.
Rewrite sharpenGates;
/// Takes factors that float16 would hold badly in two steps. It comes last.
Rewrite splitTinyFactors;
/// Throws if a layer, or a constant that is an output, has a number that the engine can't hold.
void checkRange(const Net &net, TensorId id);

/// Whether float16 holds the largest of some factors, so that they may be merged with others.
bool isModerate(const Array &factors);
/// The one activation that does the work of two, if there is one.
std::optional<Activation> compose(const Activation &first, const Activation &second);

} // namespace ane::compiler::front
