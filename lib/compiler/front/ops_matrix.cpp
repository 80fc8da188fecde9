// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Products of matrices.
#include "node.h"

#include <cmath>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

Value matMul(Node &n)
{
	const Value &left = n.real(0, 1);
	const Value &right = n.real(1, 1);
	const Value result =
		n.b.product(n.b.reshape(left, raised(left.dims, 2)),
			    right.rank() > 1 ? right : n.b.reshape(right, { right.count(), 1 }));
	Dims dims = result.dims;

	if (left.rank() == 1)
		dims.erase(dims.end() - 2);
	if (right.rank() == 1)
		dims.pop_back();
	return n.b.reshape(result, dims);
}

Value gemm(Node &n)
{
	Builder &b = n.b;
	const auto matrix = [&](size_t index, const char *turned) {
		const Value &x = n.real(index);

		if (x.rank() != 2)
			invalid("input {} is {}, and no matrix", index, toString(x.dims));
		return n.integer(turned, 0) ? b.turn(x) : x;
	};
	const Value left = matrix(0, "transA");
	const Value result = b.times(b.product(left, matrix(1, "transB")), n.number("alpha", 1));

	if (!n.has(2))
		return result;
	return b.expand(b.plus(result, b.times(n.real(2), n.number("beta", 1))), result.dims);
}

/// As batch x head x token x channel.
Value headsOf(const Node &n, size_t index, const char *attribute)
{
	const Value &x = n.real(index, 3);

	if (x.rank() == 4 && n.integer(attribute, x.dims[1]) == x.dims[1])
		return x;
	if (x.rank() != 3)
		invalid("input {} is {}, which doesn't fit {}", index, toString(x.dims), attribute);

	const int64_t heads = bounded({ n.integer(attribute) }, 1, attribute)[0];
	return n.b.turn(n.b.reshape(x, { x.dims[0], x.dims[1], heads, x.dims[2] / heads }), 1, 2);
}

/// What is added to @p scores, with four axes. The first @p past keys are from earlier calls.
Value maskOf(const Node &n, const Dims &scores, int64_t past)
{
	Builder &b = n.b;
	const int64_t keys = scores[3];
	Value mask = n.has(3) ? n.input(3) : b.scalar(0);

	mask = b.reshape(mask, raised(mask.dims, 4));
	if (mask.type == DataType::Bool && mask.constant) {
		Reals values = b.store.reals(*mask.constant);

		for (double &value : values)
			value = value != 0 ? 0 : -HUGE_VAL;
		mask = b.constant(mask.dims, values);
	} else if (mask.type == DataType::Bool) {
		mask = b.times(b.minus(b.scalar(1), mask), -HUGE_VAL);
	} else if (n.has(3)) {
		n.real(3);
	}
	if (mask.dims[3] > 1 && mask.dims[3] < keys)
		mask = b.concat(
			{ mask, b.filled(replaced(mask.dims, 3, keys - mask.dims[3]), -HUGE_VAL) },
			3);
	if (broadcast(mask.dims, scores) != scores)
		invalid("a mask of {} doesn't fit scores of {}", toString(mask.dims),
			toString(scores));
	if (!n.integer("is_causal", 0))
		return mask;

	b.store.reserve(scores[2] * keys);

	Reals future(scores[2] * keys);
	for (int64_t i = 0; i < std::ssize(future); i++)
		if (i % keys > i / keys + past)
			future[i] = -HUGE_VAL;
	return b.plus(mask, b.constant({ scores[2], keys }, future));
}

/// It is spelled out here, and becomes one layer where nothing else reads the scores.
Value attention(Node &n)
{
	enum {
		Raw,
		Masked,
		Capped,
		Probabilities
	};
	Builder &b = n.b;
	const Value q = headsOf(n, 0, "q_num_heads");
	Value k = headsOf(n, 1, "kv_num_heads");
	Value v = headsOf(n, 2, "kv_num_heads");
	const int64_t fresh = k.dims[2];

	if (n.has(4) || n.has(5)) {
		k = b.concat({ n.real(4, 4), k }, 2);
		v = b.concat({ n.real(5, 4), v }, 2);
	}
	n.give(1, k);
	n.give(2, v);

	const int64_t heads = q.dims[1];
	const int64_t groups = k.dims[1];
	if (!heads || !groups || heads % groups || v.dims[1] != groups || k.dims[0] != q.dims[0] ||
	    v.dims[0] != q.dims[0])
		invalid("queries of {}, keys of {} and values of {} don't fit", toString(q.dims),
			toString(k.dims), toString(v.dims));

	// The heads that share a key get an axis of their own, along which the key is repeated.
	const auto grouped = [&](const Value &x) {
		const int64_t shared = x.dims[1] == 1 ? 1 : groups;

		return heads == groups ? x
				       : b.reshape(x, { x.dims[0], shared, x.dims[1] / shared,
							x.dims[2], x.dims[3] });
	};
	const Dims square = replaced(q.dims, 3, k.dims[2]);
	const Value mask = grouped(maskOf(n, square, k.dims[2] - fresh));
	const float scale = n.number("scale", 1 / std::sqrt(static_cast<float>(q.dims[3])));
	const float cap = n.number("softcap", 0);
	const int64_t shown = n.integer("qk_matmul_output_mode", Raw);

	if (shown < Raw || shown > Probabilities || cap < 0)
		invalid("its qk_matmul_output_mode or its softcap is out of range");
	if (cap != 0 && (b.uniform(mask) != 0 || (n.wants(3) && shown != Probabilities)))
		refuse("releases of ONNX differ on whether softcap comes before the mask and the "
		       "fourth output");

	Value raw = b.times(b.product(grouped(q), b.turn(grouped(k))), scale);
	if (cap != 0)
		raw = b.times(b.activate(b.times(raw, 1 / cap), { Activation::Tanh }), cap);

	const Value scores = b.plus(raw, mask);
	const Value weights = b.add(layer::Softmax{}, { scores }, scores.dims);
	n.give(3, b.reshape(shown == Raw             ? raw
			    : shown == Probabilities ? weights
						     : scores,
			    square));

	const Value y = b.reshape(b.product(weights, grouped(v)), replaced(q.dims, 3, v.dims[3]));
	if (n.input(0).rank() == 4)
		return y;
	return b.reshape(b.turn(y, 1, 2), { y.dims[0], y.dims[2], heads * y.dims[3] });
}

// The engine has one precision, whichever softmax_precision asks for.
constexpr Operator matrixRows[] = {
	{ "Attention", 6,
	  "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
	  "softmax_precision",
	  attention,
	  "Causal, masked, with grouped heads and with past keys. softcap only without a mask." },
	{ "Gemm", 3, "alpha beta transA transB", gemm, "Any operand may be a constant." },
	{ "MatMul", 2, "", matMul, "Either operand may be a constant, and batches broadcast." },
};

} // namespace

std::span<const Operator> matrixOperators()
{
	return matrixRows;
}

} // namespace ane::compiler::front
