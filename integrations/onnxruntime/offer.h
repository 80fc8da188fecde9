// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "abi.h"

#include <ane/graph.h>

namespace ane::ort
{

/// The domain of a node that an execution provider already has. No operator of the compiler's is
/// in it.
constexpr char takenDomain[] = "taken";

/// A graph that ONNX Runtime offers. The weights stay its own, and go when the offer ends.
struct Offer {
	/// A node's inputs include those that its subgraphs read. The graph's inputs are all the
	/// values that are neither constant nor made by a node.
	Graph graph;
	/// One for each of the graph's nodes.
	std::vector<const OrtNode *> nodes;
	/// What ONNX Runtime has inferred of all that is not constant. Only a tensor has a type.
	std::map<std::string, Graph::Value> values;
};

/// False for the body of a function such as SequenceMap. ONNX Runtime has yet to copy that into a
/// loop, and fails on a claimed node in it.
bool isFinal(const OrtGraph *graph);

Offer readOffer(const OrtGraph *graph);

} // namespace ane::ort
