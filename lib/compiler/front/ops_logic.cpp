// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Types, comparisons and choices. At run time a truth value is exactly 0 or 1.
#include "node.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace ane::compiler::front
{

namespace
{

/// float16 holds every integer up to this.
constexpr double largestExact = 2048;

Value truth(Builder &b, const Value &x)
{
	if (!x.constant)
		b.net[x.id].truth = true;
	return b.cast(x, DataType::Bool);
}

Value opposite(Builder &b, const Value &x)
{
	return truth(b, b.minus(b.scalar(1), x));
}

Value isNonZero(Builder &b, const Value &x)
{
	if (x.constant)
		return truth(b, x);

	Value size = b.atMost(b.absolute(x), 1);
	// Two steps take the smallest float16 to 1.
	for (int i = 0; i < 2 && isFloat(x.type); i++)
		size = b.atMost(b.times(size, 1 / std::sqrt(smallestHalf)), 1);
	return truth(b, size);
}

/// For integers that have not been through QuantizeLinear.
const Value &exact(const Node &n, size_t index)
{
	if (n.input(index).unrounded)
		refuse("it needs the rounding of QuantizeLinear, which the engine doesn't do");
	return n.input(index);
}

Value castTo(Node &n, DataType type)
{
	n.type = type;
	n.expected = n.input(0).dims;

	const Value &x = n.input(0);
	if (!sizeOf(type))
		refuse("a cast to {} is not supported", toString(type));
	if (x.constant || x.type == type)
		return x;
	exact(n, 0);
	if (type == DataType::Bool)
		return isNonZero(n.b, x);

	const bool holdsAll =
		isFloat(type) ? type != DataType::Bfloat16
			      : !isFloat(x.type) && rangeOf(type).first <= rangeOf(x.type).first &&
					rangeOf(type).second >= rangeOf(x.type).second;
	if (!holdsAll && !n.b.net[x.id].truth)
		refuse("a cast from {} to {} rounds or wraps, which the engine doesn't do",
		       toString(x.type), toString(type));
	return x;
}

Value cast(Node &n)
{
	return castTo(n, static_cast<DataType>(bounded({ n.integer("to") }, 0, "type")[0]));
}

Value castLike(Node &n)
{
	return castTo(n, n.input(1).type);
}

template <typename Compare, typename T>
Dims compareAll(const std::vector<T> &a, const std::vector<T> &b)
{
	Dims results(a.size());

	for (size_t i = 0; i < a.size(); i++)
		results[i] = Compare()(a[i], b[i]);
	return results;
}

/// Of two integers at run time. The results say what the comparison gives when the first is less
/// than, equal to and greater than the second.
Value compareAtRunTime(Node &n, bool less, bool equal, bool greater)
{
	Builder &b = n.b;
	const auto operand = [&](size_t index) {
		const Value &x = exact(n, index);

		return x.constant ? b.clip(x, -largestExact / 2, largestExact / 2) : x;
	};

	// Rounding to float16 could turn any other comparison of floats.
	if (isFloat(n.input(0).type) && (less || greater || b.uniform(n.input(1)) != 0))
		refuse("floats can be compared at run time only for being equal to 0");
	if (isFloat(n.input(0).type))
		return b.expand(opposite(b, isNonZero(b, n.input(0))), *n.expected);

	const Value difference = b.minus(operand(0), operand(1));
	const auto positive = [&](const Value &x) {
		return truth(b, b.atMost(b.atLeast(x, 0), 1));
	};
	const Value unlike = less == greater ? positive(b.absolute(difference))
			     : less != equal ? positive(b.times(difference, -1))
					     : positive(difference);

	return equal ? opposite(b, unlike) : unlike;
}

template <typename Compare>
Value compare(Node &n)
{
	Store &store = n.b.store;
	const Dims &dims = n.elementwise();

	n.type = DataType::Bool;
	if (!n.folds())
		return compareAtRunTime(n, Compare()(0, 1), Compare()(0, 0), Compare()(1, 0));

	const Array a = n.input(0).constant->expanded(dims);
	const Array b = n.input(1).constant->expanded(dims);
	return n.b.integers(dims,
			    isFloat(a.type) || isFloat(b.type)
				    ? compareAll<Compare>(store.reals(a), store.reals(b))
				    : compareAll<Compare>(store.integers(a), store.integers(b)),
			    DataType::Bool);
}

const Value &condition(Node &n, size_t index)
{
	n.elementwise();
	if (n.input(index).type != DataType::Bool)
		invalid("input {} must be bool, not {}", index, toString(n.input(index).type));
	return n.input(index);
}

Value logicalNot(Node &n)
{
	return opposite(n.b, condition(n, 0));
}

Value logicalAnd(Node &n)
{
	return truth(n.b, n.b.times(condition(n, 0), condition(n, 1)));
}

Value logicalOr(Node &n)
{
	return truth(n.b, n.b.binary(Operation::Maximum, condition(n, 0), condition(n, 1)));
}

Value logicalXor(Node &n)
{
	return truth(n.b, n.b.absolute(n.b.minus(condition(n, 0), condition(n, 1))));
}

template <typename T>
std::vector<T> pickAll(const Dims &chosen, std::vector<T> a, const std::vector<T> &b)
{
	for (size_t i = 0; i < a.size(); i++)
		if (!chosen[i])
			a[i] = b[i];
	return a;
}

/// Between constants, of which @p yes has the result's type.
Value pick(Builder &b, const Value &chosen, const Value &yes, const Value &no)
{
	const Dims dims = broadcast(chosen.dims, broadcast(yes.dims, no.dims));
	const Dims which = b.store.integers(chosen.constant->expanded(dims));
	const Array first = yes.constant->expanded(dims);
	const Array second = no.constant->expanded(dims);

	if (isFloat(yes.type))
		return b.constant(dims, pickAll(which, b.store.reals(first), b.store.reals(second)),
				  yes.type);
	return b.integers(dims, pickAll(which, b.store.integers(first), b.store.integers(second)),
			  yes.type);
}

/// @p x where it is @p chosen, and 0 elsewhere.
Value keep(Builder &b, const Value &chosen, const Value &x)
{
	if (b.uniform(x) == 0)
		return b.scalar(0);
	if (chosen.constant && x.constant)
		return pick(b, chosen, x, b.scalar(0));
	return b.times(x, truth(b, chosen));
}

Value where(Node &n)
{
	Builder &b = n.b;
	const Value &yes = n.input(1);
	const Value &no = n.input(2);

	n.type = yes.type;

	const Value &chosen = condition(n, 0);
	const Dims dims = *n.expected;
	if (const std::optional<double> all = b.uniform(chosen))
		return b.expand(*all != 0 ? yes : no, dims);
	if (n.folds())
		return pick(b, chosen, yes, no);

	for (const Value *x : { &yes, &no })
		if (x->constant && !isFloat(x->type))
			for (const double value : b.store.reals(*x->constant))
				if (std::abs(value) > largestExact / 4)
					refuse("the integer {} is too large for the engine", value);

	// A value beyond float16 is refused later unless it masks a softmax. There it swamps what
	// it is added to, and a plain sum is what Attention takes.
	const auto swamps = [&](const Value &x) { return b.uniform(x).value_or(0) < -largestHalf; };
	const Value first = swamps(no) && !yes.constant ? yes : keep(b, chosen, yes);
	const Value second = swamps(yes) && !no.constant ? no : keep(b, opposite(b, chosen), no);

	return b.expand(b.plus(first, second), dims);
}

/// A softmax gives NaN along a row that is minus infinity throughout. Exporters test for that, and
/// put zeros there. The engine has no NaN, so the test looks at the mask.
Value isNan(Node &n)
{
	Builder &b = n.b;
	Net &net = b.net;
	const Value &x = n.input(0);

	n.type = DataType::Bool;
	n.expected = x.dims;
	if (x.constant) {
		const Reals values = b.store.reals(*x.constant);

		return b.integers(x.dims, compareAll<std::not_equal_to<>>(values, values),
				  DataType::Bool);
	}
	if (!net.as<layer::Softmax>(x.id))
		refuse("the engine has no NaN, so only a softmax's result can be tested for it");

	TensorId mask = net.source(x.id);
	if (!net[mask].infinite)
		return b.filled(x.dims, 0, DataType::Bool);
	if (net.is(mask, Operation::Add) &&
	    net[net.source(mask, 0)].infinite != net[net.source(mask, 1)].infinite)
		mask = net.source(mask, net[net.source(mask, 1)].infinite);

	const Value rows = b.valueOf(mask);
	const Dims dims = replaced(rows.dims, rows.rank() - 1, 1);
	const Value best = b.add(layer::Reduce{ layer::Reduce::Maximum }, { rows }, dims);
	if (best.constant) {
		Reals values = b.store.reals(*best.constant);

		for (double &value : values)
			value = std::isinf(value);
		return b.expand(b.constant(dims, values, DataType::Bool), x.dims);
	}
	net[best.id].guard = true;

	// It rises from 0 to 1 between 3/4 and 7/8 of a mask's value.
	const Value ramp = b.plus(b.times(best, 8 / masked), -6);
	const Value empty = b.atMost(b.atLeast(ramp, 0), 1);
	net[empty.id].infinite = false;
	return b.expand(empty, x.dims);
}

Value triangle(Node &n)
{
	const Value &x = n.input(0);

	n.expected = x.dims;
	if (x.rank() < 2)
		invalid("its input needs 2 axes or more");

	const double diagonal = n.has(1) ? n.number(1, "diagonal") : 0;
	const bool upper = n.integer("upper", 1);
	const Dims dims(x.dims.end() - 2, x.dims.end());

	n.b.store.reserve(countOf(dims));

	Dims kept = sequence(0, countOf(dims));
	for (int64_t &place : kept) {
		const int64_t above = place % dims[1] - place / dims[1];

		place = upper ? static_cast<double>(above) >= diagonal
			      : static_cast<double>(above) <= diagonal;
	}
	return n.b.expand(keep(n.b, n.b.integers(dims, kept, DataType::Bool), x), x.dims);
}

constexpr const char *integers = "Constants, or integers at run time.";
constexpr const char *truths = "Inside a model only, as bool is no input or output.";

// Saturation and the rounding mode belong to casts to 8-bit floats, which are refused.
constexpr Operator logicRows[] = {
	{ "And", 2, "", logicalAnd, truths },
	{ "Cast", 1, "to saturate round_mode", cast,
	  "At run time, to a float, to bool or to a wider integer." },
	{ "CastLike", 2, "saturate round_mode", castLike, "As Cast." },
	{ "Equal", 2, "", compare<std::equal_to<>>,
	  "Constants, integers at run time, or a float and the constant 0." },
	{ "Greater", 2, "", compare<std::greater<>>, integers },
	{ "GreaterOrEqual", 2, "", compare<std::greater_equal<>>, integers },
	{ "IsNaN", 1, "", isNan, "Of a constant, or of a Softmax along the last axis." },
	{ "Less", 2, "", compare<std::less<>>, integers },
	{ "LessOrEqual", 2, "", compare<std::less_equal<>>, integers },
	{ "Not", 1, "", logicalNot, truths },
	{ "Or", 2, "", logicalOr, truths },
	{ "Trilu", 2, "upper", triangle, "A constant diagonal." },
	{ "Where", 3, "", where, "A condition that is constant, or computed inside the model." },
	{ "Xor", 2, "", logicalXor, truths },
};

} // namespace

std::span<const Operator> logicOperators()
{
	return logicRows;
}

} // namespace ane::compiler::front
