// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "node.h"
#include "shapes.h"

#include <unordered_map>

namespace ane::compiler::front
{

/// What became of one node.
struct Outcome {
	Verdict verdict;
	/// Of the refusal.
	int code = 0;
	/// It is refused only because the shape of an input is unknown.
	bool unchecked = false;
};

/// Turns a graph's nodes into layers, one after the other. A node that is refused doesn't stop it:
/// its outputs become further inputs.
class Lowering
{
public:
	enum class Purpose {
		/// Nodes that no output needs are skipped.
		Compile,
		/// Every node is looked at, and what a refused one reads counts as an output.
		Survey,
	};

	/// Throws for what is wrong with the graph as a whole.
	Lowering(const Graph &graph, const CompileOptions &options, Purpose purpose,
		 std::span<const Graph::Value> known = {});

	Builder b;
	std::vector<Outcome> outcomes;
	std::vector<Layers::Port> inputs;
	/// Their tensors are the first of Net::outputs.
	std::vector<ModelTensor> outputs;
	/// What is wrong with inputs and outputs, where no node is to blame.
	std::vector<std::string> portFaults;

	/// A node keeps its first refusal.
	void blame(NodeId id, const Error &error);

private:
	/// What is known under one of the graph's names.
	struct Entry {
		/// None before the node has run, if it told no shape, or once all have read it.
		std::optional<Value> value;
		const Constant *constant = nullptr;
		const Graph::Value *declared = nullptr;
		std::optional<NodeId> producer;
		bool defined = false;
		uint32_t readers = 0;
		/// Why it can't be read by a layer, as an input of its type and shape.
		std::string fault;
	};

	Entry &define(const std::string &name);
	void index();
	std::vector<bool> countReaders();
	void bind(Entry &entry, const std::string &name, DataType type, const Dims &dims);
	void bindInputs();
	void bindOutputs();
	void keep(const Entry &entry);

	std::vector<const Value *> inputsOf(NodeId id);
	void lower(NodeId id);
	void run(NodeId id, const Operator &row, Node &node);
	void accept(NodeId id, Node &node, TensorId firstTensor);
	void standIn(NodeId id, const Node *node);

	const Graph &graph_;
	const Purpose purpose_;
	const Shapes shapes_;
	std::unordered_map<std::string_view, Entry> entries_;
	std::vector<TensorId> alsoKept_;
};

} // namespace ane::compiler::front
