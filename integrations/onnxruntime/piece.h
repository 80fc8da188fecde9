// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "plan.h"

#include <ane/model.h>

#include <set>

namespace ane::ort
{

/// A group of nodes as a graph of its own.
struct Piece {
	Graph graph;
	/// Inputs that follow from shapes alone. They are constants to the compiler.
	std::set<std::string> settled{};
	/// For the sizes that the graph declares, if they are fixed.
	std::optional<Model> model{};
};

Piece cut(const Offer &offer, const Plan &plan, uint32_t group);

/// The inputs as far as the graph declares them, or none if that is not enough to compile it.
std::optional<std::vector<Constant>> declaredInputs(const Piece &piece);

/// What the compiler gets for these inputs, of which only the settled ones need bytes. Those that
/// were only there for their shapes are gone.
Graph specialise(const Piece &piece, std::span<const Constant> inputs);

enum class Role {
	Other,
	/// It is only added to scores before a softmax.
	Mask,
	/// A softmax reads it, to which only the differences between its values matter.
	Scores,
};

/// One for each input.
std::vector<Role> rolesOf(const Graph &graph);

} // namespace ane::ort
