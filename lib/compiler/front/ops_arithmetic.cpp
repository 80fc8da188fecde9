// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Operators that work element by element.
#include "node.h"

#include <cmath>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

/// Integers are folded, and at run time refused: they would have to wrap or truncate.
const Value &operand(const Node &n, size_t index)
{
	if (isFloat(n.input(index).type) != isFloat(n.type))
		invalid("it mixes {} and {}", toString(n.type), toString(n.input(index).type));
	return n.folds() ? n.input(index) : n.real(index);
}

template <Operation operation>
Value combine(Node &n)
{
	n.elementwise();

	// These two are exact in any type.
	const bool picks = operation == Operation::Maximum || operation == Operation::Minimum;
	Value result = n.input(0);

	for (size_t i = 1; i < n.inputCount(); i++)
		result = n.b.binary(operation, result, picks ? n.input(i) : operand(n, i));
	return result;
}

template <Operation operation>
Value pair(Node &n)
{
	n.input(1);
	return combine<operation>(n);
}

Value mean(Node &n)
{
	const Value sum = combine<Operation::Add>(n);

	return n.b.times(sum, 1 / static_cast<double>(n.inputCount()));
}

Value foldReals(Node &n, double (*function)(double, double))
{
	const Dims &dims = n.elementwise();
	const Reals right = n.b.store.reals(n.input(1).constant->expanded(dims));
	Reals left = n.b.store.reals(n.input(0).constant->expanded(dims));

	for (size_t i = 0; i < left.size(); i++)
		left[i] = function(left[i], right[i]);
	return n.b.constant(dims, left, n.type);
}

Value foldDivision(Node &n, int64_t (*function)(int64_t, int64_t))
{
	const Dims &dims = n.elementwise();
	const Dims right = n.b.store.integers(n.input(1).constant->expanded(dims));
	Dims left = n.b.store.integers(n.input(0).constant->expanded(dims));

	for (size_t i = 0; i < left.size(); i++) {
		if (!right[i] || (right[i] == -1 && left[i] == INT64_MIN))
			invalid("it divides {} by {}", left[i], right[i]);
		left[i] = function(left[i], right[i]);
	}
	return n.b.integers(dims, left, n.type);
}

Value divide(Node &n)
{
	n.elementwise();
	if (!n.folds())
		return n.b.divide(n.real(0), n.real(1));
	if (isFloat(n.type))
		return foldReals(n, [](double a, double b) { return a / b; });
	return foldDivision(n, [](int64_t a, int64_t b) { return a / b; });
}

Value modulo(Node &n)
{
	const bool truncates = n.integer("fmod", 0);

	n.elementwise();
	n.requireConstants();
	if (isFloat(n.type) && !truncates)
		invalid("floats need fmod = 1");
	if (isFloat(n.type))
		return foldReals(n, [](double a, double b) { return std::fmod(a, b); });
	if (truncates)
		return foldDivision(n, [](int64_t a, int64_t b) { return a % b; });
	return foldDivision(n, [](int64_t a, int64_t b) {
		return a % b && (a < 0) != (b < 0) ? a % b + b : a % b;
	});
}

Value power(Node &n)
{
	constexpr double largestExponent = 8;
	Builder &b = n.b;
	const Dims &dims = n.elementwise();

	if (n.folds())
		return foldReals(n, [](double x, double y) { return std::pow(x, y); });

	Value x = n.real(0);
	if (const std::optional<double> base = b.uniform(x); base > 0)
		return b.expand(
			b.activate(b.times(n.input(1), std::log(*base)), { Activation::Exp }),
			dims);

	n.constant(1, "exponent");

	const double exponent = b.uniform(n.input(1)).value_or(NAN);
	if (!(std::abs(exponent) <= largestExponent) || std::fmod(exponent, 0.5) != 0)
		refuse("its exponent must be one multiple of 0.5, from -8 to 8");

	Value result = b.scalar(1);
	if (std::fmod(exponent, 1) != 0)
		result = b.activate(
			x, { exponent < 0 ? Activation::ReciprocalSqrt : Activation::Sqrt });
	if (exponent < 0)
		x = b.activate(x, { Activation::Reciprocal });
	for (auto rest = static_cast<unsigned>(std::abs(exponent)); rest; rest /= 2) {
		if (rest % 2)
			result = b.times(result, x);
		x = b.times(x, x);
	}
	return b.expand(result, dims);
}

Value negate(Node &n)
{
	n.elementwise();
	return n.b.times(operand(n, 0), n.b.filled({}, -1, n.type));
}

Value absolute(Node &n)
{
	n.elementwise();
	if (!isFloat(n.type) && n.folds() && rangeOf(n.type).first < 0)
		return n.b.binary(Operation::Maximum, n.input(0), negate(n));
	return n.b.absolute(operand(n, 0));
}

const Value &argument(Node &n)
{
	n.elementwise();
	return n.real(0);
}

template <Activation::Kind kind>
Value activate(Node &n)
{
	return n.b.activate(argument(n), { kind });
}

Value relu(Node &n)
{
	return n.b.clip(n.input(0), 0, HUGE_VAL);
}

Value leakyRelu(Node &n)
{
	return n.b.activate(argument(n), { Activation::LeakyRelu, n.number("alpha", 0.01F) });
}

Value parametricRelu(Node &n)
{
	Builder &b = n.b;
	const Value &x = argument(n);

	if (n.expected != x.dims)
		invalid("the slope, {}, is larger than the input", toString(n.input(1).dims));
	if (const std::optional<double> slope = b.uniform(n.real(1)))
		return b.activate(x, { Activation::LeakyRelu, static_cast<float>(*slope) });
	return b.plus(relu(n), b.times(b.atMost(x, 0), n.input(1)));
}

Value hardSigmoid(Node &n)
{
	return n.b.activate(argument(n), { Activation::HardSigmoid, n.number("alpha", 0.2F),
					   n.number("beta", 0.5F) });
}

Value gelu(Node &n)
{
	const bool tanh = n.choice("approximate", { "none", "tanh" });

	return n.b.activate(argument(n), { tanh ? Activation::GeluTanh : Activation::Gelu });
}

Value swish(Node &n)
{
	const Value &x = argument(n);

	return n.b.times(x,
			 n.b.activate(n.b.times(x, n.number("alpha", 1)), { Activation::Sigmoid }));
}

/// x above 0, and height * (exp(x / width) - 1) below.
Value exponentialUnit(Node &n, double height, double width)
{
	Builder &b = n.b;
	const Value below = b.times(b.atMost(argument(n), 0), 1 / width);

	return b.plus(relu(n), b.times(b.plus(b.activate(below, { Activation::Exp }), -1), height));
}

Value elu(Node &n)
{
	return exponentialUnit(n, n.number("alpha", 1), 1);
}

Value celu(Node &n)
{
	return exponentialUnit(n, n.number("alpha", 1), n.number("alpha", 1));
}

Value selu(Node &n)
{
	return n.b.times(exponentialUnit(n, n.number("alpha", 1.6732632F), 1),
			 n.number("gamma", 1.050701F));
}

Value softsign(Node &n)
{
	const Value &x = argument(n);

	return n.b.divide(x, n.b.plus(n.b.absolute(x), 1));
}

Value clip(Node &n)
{
	Builder &b = n.b;
	const auto bound = [&](size_t index, const char *name, float none) {
		if (n.has(index) && n.attribute(name))
			invalid("'{}' is both an attribute and an input", name);
		if (n.has(index) && n.input(index).count() != 1)
			invalid("its {} must be one number", name);
		return n.has(index) ? b.reshape(n.input(index), {})
				    : b.scalar(n.number(name, none));
	};
	const Value low = bound(1, "min", -HUGE_VALF);
	const Value high = bound(2, "max", HUGE_VALF);
	const Value &x = n.input(0);

	n.expected = x.dims;
	if (low.constant && high.constant && !x.constant && isFloat(x.type))
		return b.clip(x, low.constant->at(0), high.constant->at(0));
	return b.binary(Operation::Minimum, b.binary(Operation::Maximum, x, low), high);
}

constexpr const char *floats = "Floats, with broadcasting.";

constexpr Operator arithmeticRows[] = {
	{ "Abs", 1, "", absolute, "Floats." },
	{ "Add", 2, "", pair<Operation::Add>, floats },
	{ "Celu", 1, "alpha", celu, "Any alpha." },
	{ "Clip", 3, "min max", clip, "Either bound may be missing, or known only at run time." },
	{ "Div", 2, "", divide, "Floats, with broadcasting. A product with the reciprocal." },
	{ "Elu", 1, "alpha", elu, "Any alpha." },
	{ "Erf", 1, "", activate<Activation::Erf>, "Floats." },
	{ "Exp", 1, "", activate<Activation::Exp>, "Floats." },
	{ "Gelu", 1, "approximate", gelu, "Exact, or the tanh form." },
	{ "HardSigmoid", 1, "alpha beta", hardSigmoid, "Any alpha and beta." },
	{ "HardSwish", 1, "", activate<Activation::HardSwish>, "Floats." },
	{ "LeakyRelu", 1, "alpha", leakyRelu, "Any alpha." },
	{ "Max", anyNumber, "", combine<Operation::Maximum>, "With broadcasting." },
	{ "Mean", anyNumber, "", mean, floats },
	{ "Min", anyNumber, "", combine<Operation::Minimum>, "With broadcasting." },
	{ "Mod", 2, "fmod", modulo, "Constants only." },
	{ "Mul", 2, "", pair<Operation::Multiply>, floats },
	{ "Neg", 1, "", negate, "Floats." },
	{ "PRelu", 2, "", parametricRelu, "Any slope that broadcasts." },
	{ "Pow", 2, "", power,
	  "One constant exponent from -8 to 8 in steps of 0.5, or one positive constant base." },
	{ "Reciprocal", 1, "", activate<Activation::Reciprocal>, "Floats." },
	{ "Relu", 1, "", relu, "Any type." },
	{ "Selu", 1, "alpha gamma", selu, "Any alpha and gamma." },
	{ "Sigmoid", 1, "", activate<Activation::Sigmoid>, "Floats." },
	{ "Softsign", 1, "", softsign, "Floats." },
	{ "Sqrt", 1, "", activate<Activation::Sqrt>, "Floats." },
	{ "Sub", 2, "", pair<Operation::Subtract>, floats },
	{ "Sum", anyNumber, "", combine<Operation::Add>, floats },
	{ "Swish", 1, "alpha", swish, "Any alpha." },
	{ "Tanh", 1, "", activate<Activation::Tanh>, "Floats." },
};

} // namespace

std::span<const Operator> arithmeticOperators()
{
	return arithmeticRows;
}

} // namespace ane::compiler::front
