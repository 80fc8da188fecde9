// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reductions, softmax and the normalisations.
#include "node.h"

#include <algorithm>

namespace ane::compiler::front
{

namespace
{

using layer::Reduce;

/// @p reduce keeps the axes that it is given.
template <Value (*reduce)(Node &, const Dims &)>
Value reduction(Node &n)
{
	const Value &x = n.input(0);
	const bool keeps = n.integer("keepdims", 1);
	Dims axes = axesOf(n.list("axes", 1).value_or(Dims()), x.rank());
	Dims dims;

	if (axes.empty() && !n.integer("noop_with_empty_axes", 0))
		axes = sequence(0, x.rank());
	std::ranges::sort(axes);
	for (int64_t axis = 0; axis < std::ssize(x.dims); axis++) {
		if (!std::ranges::count(axes, axis))
			dims.push_back(x.dims[axis]);
		else if (keeps)
			dims.push_back(1);
	}
	n.expected = dims;
	return n.b.reshape(reduce(n, axes), dims);
}

const Value &summand(const Node &n)
{
	return n.folds() ? n.input(0) : n.real(0);
}

Value sum(Node &n, const Dims &axes)
{
	return n.b.reduce(Reduce::Sum, summand(n), axes);
}

Value mean(Node &n, const Dims &axes)
{
	return n.b.reduce(Reduce::Mean, summand(n), axes);
}

Value maximum(Node &n, const Dims &axes)
{
	if (!n.input(0).count() && n.type == DataType::Bool)
		refuse("its input is empty");
	return n.b.reduce(Reduce::Maximum, n.input(0), axes);
}

Value minimum(Node &n, const Dims &axes)
{
	return n.b.times(n.b.reduce(Reduce::Maximum, n.b.times(n.input(0), -1), axes), -1);
}

Value sumOfSizes(Node &n, const Dims &axes)
{
	return n.b.reduce(Reduce::Sum, n.b.absolute(summand(n)), axes);
}

Value sumOfSquares(Node &n, const Dims &axes)
{
	return n.b.reduce(Reduce::Sum, n.b.times(summand(n), summand(n)), axes);
}

Value length(Node &n, const Dims &axes)
{
	return n.b.activate(sumOfSquares(n, axes), { Activation::Sqrt });
}

Value product(Node &n, const Dims &axes)
{
	n.requireConstants();

	const Value rows = n.b.collect(n.input(0), axes);
	const Reals values = n.b.store.reals(*rows.constant);
	const Dims dims = leading(rows.dims, 1);

	n.b.store.reserve(countOf(dims));

	Reals products(countOf(dims), 1);
	for (size_t i = 0; i < values.size(); i++)
		products[i / rows.dims.back()] *= values[i];
	return n.b.constant(dims, products, n.type);
}

Value softmax(Node &n)
{
	const Value &x = n.real(0);
	const bool flattens = n.opset < 13;
	const size_t axis = axisOf(n.integer("axis", flattens ? 1 : -1), x.rank());

	return n.b.across(layer::Softmax{}, x, sequence(axis, flattens ? x.rank() : axis + 1));
}

float epsilonOf(const Node &n)
{
	const float epsilon = n.number("epsilon", 1e-5F);

	if (!(epsilon >= 0))
		invalid("its epsilon can't be {}", epsilon);
	return epsilon;
}

/// Input @p index, with an axis of size 1 for each that follows the channels of input 0.
Value perChannel(const Node &n, size_t index, int64_t channels)
{
	return n.b.reshape(n.real(index), replaced(Dims(n.input(0).rank() - 1, 1), 0, channels));
}

Value batchNorm(Node &n)
{
	Builder &b = n.b;
	const Value &x = n.real(0, 2);
	const auto parameter = [&](size_t index) { return perChannel(n, index, x.dims[1]); };

	n.expected = x.dims;
	if (n.integer("training_mode", 0) || n.wants(1) || n.wants(2))
		refuse("training is not supported");
	if (!n.integer("spatial", 1))
		refuse("spatial must be 1");

	const Value factor = b.times(parameter(1), b.activate(b.plus(parameter(4), epsilonOf(n)),
							      { Activation::ReciprocalSqrt }));
	return b.plus(b.times(x, factor), b.minus(parameter(2), b.times(parameter(3), factor)));
}

template <bool centred>
Value layerNorm(Node &n)
{
	Builder &b = n.b;
	const Value &x = n.real(0);
	const Dims axes = sequence(axisOf(n.integer("axis", -1), x.rank()), x.rank());

	if (centred && (n.wants(1) || n.wants(2))) {
		const Value middle = b.reduce(Reduce::Mean, x, axes);
		const Value rest = b.minus(x, middle);
		const Value variance = b.reduce(Reduce::Mean, b.times(rest, rest), axes);

		n.give(1, middle);
		n.give(2,
		       b.activate(b.plus(variance, epsilonOf(n)), { Activation::ReciprocalSqrt }));
	}

	const Value y =
		b.times(b.across(layer::Normalise{ epsilonOf(n), centred }, x, axes), n.real(1));
	return b.expand(n.has(2) ? b.plus(y, n.real(2)) : y, x.dims);
}

/// Before opset 21, GroupNormalization has a gain and an offset for each group.
Value normaliseGroups(Node &n, int64_t groups, bool gainForEachGroup)
{
	Builder &b = n.b;
	const Value &x = n.input(0);

	if (groups < 1 || x.dims[1] % groups)
		invalid("{} channels don't make {} groups", x.dims[1], groups);

	const Value rows =
		b.reshape(x, { x.dims[0], groups, productOf(x.dims, 1, x.rank()) / groups });
	const Value y = b.across(layer::Normalise{ epsilonOf(n) }, rows, { 2 });
	const auto parameter = [&](size_t index) {
		return gainForEachGroup ? b.reshape(n.real(index), { groups, 1 })
					: perChannel(n, index, x.dims[1]);
	};

	return b.reshape(b.plus(b.times(gainForEachGroup ? y : b.reshape(y, x.dims), parameter(1)),
				parameter(2)),
			 x.dims);
}

Value instanceNorm(Node &n)
{
	return normaliseGroups(n, n.real(0, 3).dims[1], false);
}

Value groupNorm(Node &n)
{
	n.real(0, 2);
	return normaliseGroups(n, n.integer("num_groups"), n.opset < 21);
}

constexpr std::string_view reducing = "axes keepdims noop_with_empty_axes";
constexpr const char *anyAxes = "Floats, over any constant axes.";

// Momentum acts only in training, and the engine has one precision whatever stash_type says.
constexpr Operator reduceRows[] = {
	{ "BatchNormalization", 5, "epsilon momentum spatial training_mode", batchNorm,
	  "Not in training mode." },
	{ "GroupNormalization", 3, "epsilon num_groups stash_type", groupNorm, "Any groups." },
	{ "InstanceNormalization", 3, "epsilon", instanceNorm, "Any spatial axes." },
	{ "LayerNormalization", 3, "axis epsilon stash_type", layerNorm<true>,
	  "From any axis, with all three outputs." },
	{ "RMSNormalization", 2, "axis epsilon stash_type", layerNorm<false>, "From any axis." },
	{ "ReduceL1", 2, reducing, reduction<sumOfSizes>, anyAxes },
	{ "ReduceL2", 2, reducing, reduction<length>, anyAxes },
	{ "ReduceMax", 2, reducing, reduction<maximum>, "Over any constant axes." },
	{ "ReduceMean", 2, reducing, reduction<mean>, anyAxes },
	{ "ReduceMin", 2, reducing, reduction<minimum>, "Over any constant axes." },
	{ "ReduceProd", 2, reducing, reduction<product>, "Constants only." },
	{ "ReduceSum", 2, reducing, reduction<sum>, anyAxes },
	{ "ReduceSumSquare", 2, reducing, reduction<sumOfSquares>, anyAxes },
	{ "Softmax", 1, "axis", softmax, "Any axis." },
};

} // namespace

std::span<const Operator> reduceOperators()
{
	return reduceRows;
}

} // namespace ane::compiler::front
