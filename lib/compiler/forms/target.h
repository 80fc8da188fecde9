// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "../forms.h"
#include "blocks.h"

/// What all forms are written with. Documentation/forms.rst describes them.
namespace ane::compiler::forms
{

using isa::Area;
using isa::Description;
using isa::Follows;
using isa::Operand;
using isa::WaitFor;

/// What an area waits for.
constexpr WaitFor nothing{ false, false, false, false };
constexpr WaitFor neuralSource{ true, false, false, false };
constexpr WaitFor neuralResult{ false, true, false, false };
constexpr WaitFor planarSource{ false, false, true, false };
constexpr WaitFor planarResult{ false, false, false, true };

/// How a task is ordered after those before it. By default it can follow any.
struct Order {
	WaitFor sources{};
	WaitFor result{};
	Follows follows = Follows::Nothing;
};

void waitFor(Description &task, const Order &order);

/// Where the generations' forms differ.
struct Facts {
	/// The slots that one mask of a sparse stream covers.
	uint32_t sparseBlock;
	/// The most outputs of a convolution with stride 2 that have run in one task.
	uint32_t mostStridedOutputs;
	/// The slices of a convolution that have run read an image once, and left it in the L2.
	bool slicesShareImages;
	/// The tiles that have run left room for all their outputs too.
	bool tilesHoldResults;
	/// A linear names room in memory for its turned source.
	bool spills;
	/// A task can turn its result on the way to memory.
	bool turnsIntoMemory;
	/// Engines can take whole rounds: a product takes any rows and groups, and a turn has
	/// lanes.
	bool wholeRounds;
	/// Weights over at most 64 columns use the small work unit.
	bool narrowIsSmall;
	/// A layer norm keeps its statistics as rows.
	bool turnsStatistics;
	/// For a neural task that stages its source after another form's, or after weaving.
	WaitFor staging;

	/// In an attention tile.
	bool planarWeavesQueries;
	bool valuesStay;
	Order scores;
	Order maximum;
};

/// Where forms go.
struct Target {
	Target(Generation chip, Buffers &store, std::vector<Form> &list);

	void emit(std::string_view name, Evidence evidence, std::vector<Description> tasks) const;

	Evidence evidence(Evidence onH13, Evidence onH14) const
	{
		return generation == Generation::H13 ? onH13 : onH14;
	}

	Generation generation;
	const Facts &facts;
	Buffers &buffers;
	std::vector<Form> &forms;
	/// Takes the choices of Apple's compiler where ours are better proven or keep sizes apart
	/// from values, so that the words can be compared: its slices and their order, no zeros in
	/// sparse streams, no stream for a linear's bias if all are equal, and all queries in one
	/// attention tile.
	bool asApple = false;
};

void append(const Target &target, const step::Copy &step);
void append(const Target &target, const step::Turn &step);
void append(const Target &target, const step::Convolve &step);
void append(const Target &target, const step::Linear &step);
void append(const Target &target, const step::Product &step);
void append(const Target &target, const step::Attention &step);
void append(const Target &target, const step::Softmax &step);
void append(const Target &target, const step::Normalise &step);
void append(const Target &target, const step::Reduce &step);
void append(const Target &target, const step::Binary &step);
void append(const Target &target, const step::Affine &step);
void append(const Target &target, const step::Scalar &step);
void append(const Target &target, const step::MaxPool &step);
void append(const Target &target, const step::Upsample &step);

} // namespace ane::compiler::forms
