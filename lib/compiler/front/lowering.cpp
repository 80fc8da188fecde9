// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "lowering.h"

#include <ane/text.h>

#include "passes.h"

#include <algorithm>

namespace ane::compiler::front
{

namespace
{

int64_t constantBytesOf(const Graph &graph)
{
	int64_t bytes = 0;

	for (const auto &[name, constant] : graph.constants)
		bytes += std::ssize(constant.bytes);
	for (const Graph::Node &node : graph.nodes)
		for (const auto &[name, attribute] : node.attributes)
			if (const auto *constant = std::get_if<Constant>(&attribute))
				bytes += std::ssize(constant->bytes);
	return bytes;
}

/// Why a model can't have such an input or output, or nothing.
std::string portFault(const std::string &name, DataType type, const Dims &dims)
{
	if (type != DataType::Float32 && type != DataType::Float16 && type != DataType::Uint8 &&
	    type != DataType::Int8)
		return fmt::format("'{}' is {}, and a model takes and gives only float32, float16, "
				   "uint8 and int8",
				   printable(name), toString(type));
	return countOf(dims) ? "" : fmt::format("'{}' is empty", printable(name));
}

void checkShape(const Dims &dims)
{
	if (dims.size() > mostAxes)
		fail(E2BIG, "a tensor has {} axes, and the limit is {}", dims.size(), mostAxes);
	countOf(dims);
}

void checkOpset(int64_t opset)
{
	if (opset < oldestOpset || opset > newestOpset)
		refuse("opset {} is not supported; export the model with one from {} to {}", opset,
		       oldestOpset, newestOpset);
}

} // namespace

Lowering::Lowering(const Graph &graph, const CompileOptions &options, Purpose purpose,
		   std::span<const Graph::Value> known)
	: b(constantBytesOf(graph)), graph_(graph), purpose_(purpose),
	  shapes_(graph, options.shapes)
{
	if (graph.nodes.size() > mostNodes)
		fail(E2BIG, "it has {} nodes, and the limit is {}", graph.nodes.size(), mostNodes);
	if (purpose == Purpose::Compile) {
		checkOpset(graph.opset);
		if (graph.outputs.empty())
			invalid("it has no outputs");
		shapes_.requireAll(graph);
	}
	outcomes.resize(graph.nodes.size());
	index();
	for (const Graph::Value &value : known)
		if (const auto found = entries_.find(value.name); found != entries_.end())
			found->second.declared = &value;

	const std::vector<bool> needed = countReaders();

	bindInputs();
	for (NodeId id = 0; id < graph.nodes.size(); id++) {
		if (options.progress && id % 1024 == 0)
			options.progress(0);
		if (needed[id])
			lower(id);
	}
	bindOutputs();
}

void Lowering::blame(NodeId id, const Error &error)
{
	Outcome &outcome = outcomes[id];

	if (outcome.code)
		return;
	outcome.code = error.code();
	outcome.verdict.refusal = error.what();
	outcome.verdict.folded = false;
}

Lowering::Entry &Lowering::define(const std::string &name)
{
	Entry &entry = entries_[name];

	if (entry.defined)
		invalid("two values are named '{}'", printable(name));
	entry.defined = true;
	return entry;
}

void Lowering::index()
{
	for (const Graph::Value &input : graph_.inputs)
		define(input.name);
	for (const auto &[name, constant] : graph_.constants)
		define(name).constant = &constant;
	for (NodeId id = 0; id < graph_.nodes.size(); id++) {
		const Graph::Node &node = graph_.nodes[id];

		for (const std::string &name : node.inputs)
			if (!name.empty() && !entries_.contains(name))
				invalid("node {} ({}) reads '{}', which nothing before it gives",
					id, printable(node.op), printable(name));
		for (const std::string &name : node.outputs)
			if (!name.empty())
				define(name).producer = id;
	}
	for (const Graph::Value &output : graph_.outputs)
		if (!entries_.contains(output.name))
			invalid("nothing gives the output '{}'", printable(output.name));
}

/// Returns which nodes are needed.
std::vector<bool> Lowering::countReaders()
{
	std::vector<bool> needed(graph_.nodes.size(), purpose_ == Purpose::Survey);
	const auto read = [&](const std::string &name) {
		Entry &entry = entries_.at(name);

		entry.readers++;
		if (entry.producer)
			needed[*entry.producer] = true;
	};

	for (const Graph::Value &output : graph_.outputs)
		read(output.name);
	for (NodeId id = graph_.nodes.size(); id--;)
		for (const std::string &name : graph_.nodes[id].inputs)
			if (needed[id] && !name.empty())
				read(name);
	return needed;
}

/// Makes @p entry a value that comes from outside.
void Lowering::bind(Entry &entry, const std::string &name, DataType type, const Dims &dims)
{
	checkShape(dims);
	entry.value = b.input(type, dims);
	entry.fault = portFault(name, type, dims);
	if (!entry.value->constant)
		b.net[entry.value->id].name = name;
}

void Lowering::bindInputs()
{
	for (const Graph::Value &input : graph_.inputs) {
		Entry &entry = entries_.at(input.name);
		const std::optional<Dims> dims = shapes_.of(input);

		try {
			if (dims)
				bind(entry, input.name, input.type, *dims);
		} catch (const Error &error) {
			if (purpose_ == Purpose::Compile)
				fail(error.code(), "input '{}': {}", printable(input.name),
				     error.what());
		}
		if (!entry.fault.empty())
			portFaults.push_back("input " + entry.fault);
		else if (entry.value)
			inputs.push_back({ { input.name, input.type, *dims }, entry.value->id });
	}
}

void Lowering::bindOutputs()
{
	for (const Graph::Value &output : graph_.outputs) {
		Entry &entry = entries_.at(output.name);

		try {
			if (entry.constant)
				entry.value = Value(Array::of(*entry.constant));
			if (!entry.value)
				continue;

			// Graphs that are built in code may mix the two float types freely.
			const Value &value = *entry.value;
			const DataType type = isFloat(value.type) && isFloat(output.type)
						      ? output.type
						      : value.type;
			const std::string fault = portFault(output.name, type, value.dims);

			if (!fault.empty())
				refuse("the output {}", fault);

			const TensorId tensor = b.place(value);
			if (value.constant)
				checkRange(b.net, tensor);
			b.net.outputs.push_back(tensor);
			outputs.push_back({ output.name, type, value.dims });
		} catch (const Error &error) {
			keep(entry);
			if (entry.producer)
				blame(*entry.producer, error);
			else
				portFaults.push_back(fmt::format(
					"output '{}': {}", printable(output.name), error.what()));
		}
	}
	b.net.outputs.insert(b.net.outputs.end(), alsoKept_.begin(), alsoKept_.end());
}

/// Has the layers that lead to a value checked, though no other layer may read it.
void Lowering::keep(const Entry &entry)
{
	if (entry.value && !entry.value->constant)
		alsoKept_.push_back(entry.value->id);
}

std::vector<const Value *> Lowering::inputsOf(NodeId id)
{
	std::vector<const Value *> values;

	for (const std::string &name : graph_.nodes[id].inputs) {
		Entry *entry = name.empty() ? nullptr : &entries_.at(name);

		if (entry && entry->constant && !entry->value)
			entry->value = Value(Array::of(*entry->constant));
		if (entry && !entry->value) {
			outcomes[id].unchecked = true;
			refuse("the shape of '{}' is not known", printable(name));
		}
		values.push_back(entry ? &*entry->value : nullptr);
	}
	return values;
}

void Lowering::run(NodeId id, const Operator &row, Node &node)
{
	const Graph::Node &source = graph_.nodes[id];
	bool unrounded = false;
	bool folded = true;

	node.outputs[0] = row.lower(node);
	for (size_t i = 0; i < node.inputCount(); i++)
		unrounded |= node.has(i) && node.input(i).unrounded;
	for (size_t i = 0; i < node.outputs.size(); i++) {
		std::optional<Value> &value = node.outputs[i];

		if (!value && node.wants(i))
			refuse("output {} ('{}') is not supported", i,
			       printable(source.outputs[i]));
		if (!value)
			continue;
		checkShape(value->dims);
		folded &= value->constant.has_value();
		if (!i || (isFloat(value->type) && isFloat(node.type)))
			value = b.cast(*value, node.type);
		value->unrounded = (value->unrounded || unrounded) && !isFloat(value->type) &&
				   !value->constant;
	}

	// The shapes have been told by now, which serves the nodes that follow.
	if (folded)
		return;
	for (const std::string &name : source.inputs)
		if (const Entry *entry = name.empty() ? nullptr : &entries_.at(name);
		    entry && !entry->fault.empty() && !entry->value->constant)
			refuse("its input {}", entry->fault);
}

void Lowering::accept(NodeId id, Node &node, TensorId firstTensor)
{
	const std::vector<std::string> &names = graph_.nodes[id].outputs;
	bool &folded = outcomes[id].verdict.folded;

	folded = true;
	for (size_t i = 0; i < names.size(); i++) {
		const std::optional<Value> &value = node.outputs[i];

		if (names[i].empty() || !value)
			continue;

		Entry &entry = entries_.at(names[i]);
		entry.value = value;
		if (value->constant || (i && !entry.readers))
			continue;
		folded = false;
		if (!entry.readers)
			keep(entry);

		Tensor &tensor = b.net[value->id];
		if (tensor.name.empty() && !value->unrounded)
			tensor.name = names[i];
		if (value->id < firstTensor)
			tensor.nodes.push_back(id);
	}
}

/// Gives the outputs of a refused node the shapes that can be told.
void Lowering::standIn(NodeId id, const Node *node)
{
	const Graph::Node &source = graph_.nodes[id];

	for (const std::string &name : source.inputs)
		if (!name.empty() && (purpose_ == Purpose::Survey || !outcomes[id].unchecked))
			keep(entries_.at(name));
	for (size_t i = 0; i < source.outputs.size(); i++) {
		const std::string &name = source.outputs[i];

		if (name.empty())
			continue;

		Entry &entry = entries_.at(name);
		const std::optional<Dims> declared =
			entry.declared ? shapes_.of(*entry.declared) : std::nullopt;
		try {
			if (declared)
				bind(entry, name, entry.declared->type, *declared);
			else if (node && node->outputs[i])
				bind(entry, name, i ? node->outputs[i]->type : node->type,
				     node->outputs[i]->dims);
			else if (node && !i && node->expected)
				bind(entry, name, node->type, *node->expected);
		} catch (const Error &) {
			entry.value.reset();
		}
		// It would be no input of the whole graph, so its type is nobody's fault.
		if (purpose_ == Purpose::Compile)
			entry.fault.clear();
	}
}

void Lowering::lower(NodeId id)
{
	const Graph::Node &source = graph_.nodes[id];
	Verdict &verdict = outcomes[id].verdict;
	const TensorId firstTensor = b.net.size();
	std::optional<Node> node;

	b.net.origin = id;
	b.multiplyAdds = 0;
	try {
		std::vector<bool> wanted;

		for (const std::string &name : source.outputs)
			wanted.push_back(!name.empty() && entries_.at(name).readers);
		checkOpset(graph_.opset);

		const Operator &row = operatorOf(source);
		run(id, row, node.emplace(b, source, graph_.opset, inputsOf(id), wanted));
		accept(id, *node, firstTensor);
	} catch (const Error &error) {
		blame(id, error);
		standIn(id, node ? &*node : nullptr);
	}
	verdict.multiplyAdds = b.multiplyAdds;

	for (const std::string &name : source.outputs) {
		Entry *entry = name.empty() ? nullptr : &entries_.at(name);

		if (entry && entry->value && purpose_ == Purpose::Survey)
			verdict.results.push_back({ name, entry->value->type, entry->value->dims });
		if (entry && !entry->readers)
			entry->value.reset();
	}
	for (const std::string &name : source.inputs)
		if (!name.empty() && !--entries_.at(name).readers)
			entries_.at(name).value.reset();
}

} // namespace ane::compiler::front
