// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "net.h"

#include <utility>

namespace ane::compiler::front
{

namespace
{

/// Copying the shorter list keeps a long chain of fusions linear.
void merge(std::vector<NodeId> &into, std::vector<NodeId> from)
{
	if (into.size() < from.size())
		into.swap(from);
	into.insert(into.end(), from.begin(), from.end());
}

} // namespace

TensorId Net::add(Tensor tensor)
{
	const TensorId id = size();

	if (id == mostTensors)
		fail(E2BIG, "the graph needs more than the limit of {} layers and constants",
		     mostTensors);
	tensors_.push_back(std::move(tensor));

	Tensor &added = tensors_.back();
	added.origin = origin;
	if (added.op) {
		for (const TensorId read : added.sources)
			tensors_[read].uses++;
		added.nodes = { origin };
		order.push_back(id);
		if (!heir_ && !rearranges(id))
			heir_ = id;
	}
	return id;
}

/// Drops a layer that nothing reads, and all that only it needed. Their nodes join @p nodes.
void Net::release(TensorId id, std::vector<NodeId> &nodes)
{
	std::vector<TensorId> unread = { id };

	while (!unread.empty()) {
		Tensor &tensor = tensors_[unread.back()];

		unread.pop_back();
		for (const TensorId read : std::exchange(tensor.sources, {}))
			if (!--tensors_[read].uses)
				unread.push_back(read);
		merge(nodes, std::exchange(tensor.nodes, {}));
		tensor.op.reset();
		tensor.constant.reset();
	}
}

void Net::prune()
{
	std::vector<NodeId> dropped;

	for (const TensorId id : outputs)
		tensors_[id].uses++;
	for (const TensorId id : order)
		if (!tensors_[id].uses)
			release(id, dropped);
	std::erase_if(order, [&](TensorId id) { return !tensors_[id].op; });
}

void Net::replace(TensorId old, TensorId replacement)
{
	Tensor &successor = tensors_[replacement];
	std::vector<NodeId> nodes;

	if (successor.name.empty())
		successor.name = std::move(tensors_[old].name);
	successor.uses += std::exchange(tensors_[old].uses, 0);
	release(old, nodes);
	merge(tensors_[heir_.value_or(replacement)].nodes, std::move(nodes));
}

bool Net::rewrite(const Rule &rule)
{
	std::vector<TensorId> successors(size());
	std::vector<NodeId> dropped;
	bool changed = false;

	for (TensorId id = 0; id < size(); id++)
		successors[id] = id;
	for (const TensorId id : std::exchange(order, {})) {
		const size_t firstAdded = order.size();

		for (TensorId &read : tensors_[id].sources)
			read = successors[read];
		origin = tensors_[id].origin;
		heir_.reset();
		if (const std::optional<TensorId> replacement = rule(id)) {
			successors[id] = *replacement;
			replace(id, *replacement);
			changed = true;
		} else {
			order.push_back(id);
		}
		for (size_t i = firstAdded; i < order.size(); i++)
			if (!tensors_[order[i]].uses)
				release(order[i], dropped);
	}
	for (TensorId &id : outputs)
		id = successors[id];
	std::erase_if(order, [&](TensorId id) { return !tensors_[id].op; });
	return changed;
}

Tensor &Net::change(TensorId id)
{
	if (!rearranges(id))
		heir_ = id;
	tensors_[id].name.clear();
	return tensors_[id];
}

bool Net::is(TensorId id, Operation operation) const
{
	const auto *binary = as<layer::Binary>(id);

	return binary && binary->operation == operation && !binary->relu;
}

bool Net::rearranges(TensorId id) const
{
	return as<layer::Reshape>(id) || as<layer::Transpose>(id);
}

Activation Net::activation(TensorId id) const
{
	const auto *activate = as<layer::Activate>(id);

	return activate ? activate->activation : Activation{};
}

std::optional<double> Net::scalar(TensorId id) const
{
	const std::optional<Array> &constant = tensors_[id].constant;

	return constant && constant->count() == 1 ? std::optional(constant->at(0)) : std::nullopt;
}

const Array *Net::operand(TensorId id, Operation operation) const
{
	if (!is(id, operation))
		return nullptr;

	const std::optional<Array> &constant = tensors_[source(id, 1)].constant;
	return constant ? &*constant : nullptr;
}

std::optional<double> Net::scalarOperand(TensorId id, Operation operation) const
{
	return is(id, operation) ? scalar(source(id, 1)) : std::nullopt;
}

std::optional<size_t> Net::axisBefore(TensorId id, size_t axis) const
{
	if (const auto *transpose = as<layer::Transpose>(id))
		return transpose->order[axis];
	return matchingAxis(tensors_[id].dims, axis, tensors_[source(id)].dims);
}

} // namespace ane::compiler::front
