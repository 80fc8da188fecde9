// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "evaluate.h"

#include <deque>

namespace ane::compiler::front
{

using layer::Operation;

/// An index into Graph::nodes.
using NodeId = uint32_t;

/// An input, a constant, or the result of a layer together with that layer.
struct Tensor {
	Dims dims;
	std::string name{};
	/// Dense, and Float32 or Float16. Each reader has a tensor of its own.
	std::optional<Array> constant{};

	std::optional<Op> op{};
	std::vector<TensorId> sources{};
	/// The nodes that the layer stands for, and the one that a refusal names.
	std::vector<NodeId> nodes{};
	NodeId origin = 0;

	/// By layers and as an output. Counted from the first rewrite on.
	uint32_t uses = 0;

	/// These serve lowering and softenMasks(), and rewrites don't keep them up. Every value is
	/// 0 or 1; a value may be infinite; the layer asks only whether a whole row is masked.
	bool truth = false;
	bool infinite = false;
	bool guard = false;
};

/// Layers in the making.
class Net
{
public:
	/// Gives a tensor with the values of the one given, or nothing. It may add layers, and
	/// change those that nothing else reads.
	using Rule = std::function<std::optional<TensorId>(TensorId)>;

	/// Layers, each after those that it reads.
	std::vector<TensorId> order;
	std::vector<TensorId> outputs;
	/// The node that new layers come from.
	NodeId origin = 0;

	/// References stay valid.
	Tensor &operator[](TensorId id) { return tensors_[id]; }
	const Tensor &operator[](TensorId id) const { return tensors_[id]; }
	TensorId size() const { return tensors_.size(); }

	TensorId add(Tensor tensor);

	/// Drops the layers that no output needs. Call it once, when the outputs are known.
	void prune();
	/// Offers each layer to @p rule, in order. The nodes of layers that go pass to the layer
	/// that does their work. Returns whether anything changed.
	bool rewrite(const Rule &rule);
	/// For a rule that is about to make a layer give other values.
	Tensor &change(TensorId id);

	template <typename Kind>
	const Kind *as(TensorId id) const
	{
		const std::optional<Op> &op = tensors_[id].op;

		return op ? std::get_if<Kind>(&*op) : nullptr;
	}

	TensorId source(TensorId id, size_t index = 0) const { return tensors_[id].sources[index]; }
	/// A Binary layer with no ReLU.
	bool is(TensorId id, Operation operation) const;
	/// A Reshape or a Transpose.
	bool rearranges(TensorId id) const;
	/// Of an Activate layer. Any other's is None.
	Activation activation(TensorId id) const;
	/// The value of a constant that has one element.
	std::optional<double> scalar(TensorId id) const;
	/// The second source of a layer that is(@p operation), if that is a constant.
	const Array *operand(TensorId id, Operation operation) const;
	/// The same if it has one element.
	std::optional<double> scalarOperand(TensorId id, Operation operation) const;
	/// For a layer that rearranges(), the axis of its source that @p axis was.
	std::optional<size_t> axisBefore(TensorId id, size_t axis) const;

private:
	void release(TensorId id, std::vector<NodeId> &nodes);
	void replace(TensorId old, TensorId replacement);

	std::deque<Tensor> tensors_;
	std::optional<TensorId> heir_;
};

} // namespace ane::compiler::front
