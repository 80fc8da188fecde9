// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A table has 33 knots, with straight lines between and beyond them.
#include "tables.h"

#include "table_format.h"

#include <cmath>
#include <numbers>

namespace ane::compiler
{

namespace
{

using namespace table;

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Leaves only 0 to the knots, and all else to the two lines.
constexpr uint16_t linesOnly = 0x40;

struct Line {
	double slope = 0;
	double intercept = 0;

	static Line through(double x0, double y0, double x1, double y1)
	{
		const double slope = (y1 - y0) / (x1 - x0);

		return { slope, y0 - slope * x0 };
	}
};

struct Limit {
	double at;
	double value;
};

struct Table {
	isa::TableWords words{};
	/// The table takes its argument times this.
	double scale = 1;

	Table(Mode mode, Symmetry symmetry, int knotShift, Limit lower, Limit upper)
	{
		words[form].bits = mode | symmetry << symmetryShift;
		words[shift].bits = knotShift;
		words[low] = Half::from(lower.at);
		words[below] = Half::from(lower.value);
		words[high] = Half::from(upper.at);
		words[above] = Half::from(upper.value);
	}

	Table &lines(Line left, Line right)
	{
		words[leftLine] = Half::from(left.slope);
		words[leftLine + 1] = Half::from(left.intercept);
		words[rightLine] = Half::from(right.slope);
		words[rightLine + 1] = Half::from(right.intercept);
		return *this;
	}

	template <typename Function>
	Table &knotsOf(Function valueAt, int first = 0)
	{
		for (int i = first; i <= intervals; i++)
			words.at(knots + i) = Half::from(valueAt(i));
		return *this;
	}
};

/// A smooth function, with knots out to about @ref range on either side of 0.
struct Curve {
	double (*value)(double);
	double range;
	/// Where it has come so near its limit that it is taken to be there.
	double flatFrom;
	enum {
		Odd,
		Step,
		Ramp
	} shape;
};

Table fit(const Curve &curve)
{
	const int origin = curve.shape == Curve::Odd ? 0 : intervals / 2;
	const double density = (intervals - origin) / curve.range;
	// Rounded up, so that the scale is at most 1 and no argument overflows.
	const auto knotShift = static_cast<int>(std::ceil(std::log2(density)));
	const double scale = Half::from(std::ldexp(density, -knotShift)).toFloat();
	const double spacing = std::ldexp(1, -knotShift);
	const double end = (intervals - origin) * spacing;
	const double flat = curve.flatFrom * scale;
	const auto f = [&](double u) { return curve.value(u / scale); };

	// Chords lie wholly on one side of a curve. Moving each knot by a twelfth of the second
	// difference gives the least squared error, which is 2.4 times less.
	const auto knot = [&](int i) {
		const double u = (i - origin) * spacing;
		const double near = spacing / 8;
		const double inner = std::clamp(u, near - end, end - near);

		return f(u) - (f(inner - near) - 2 * f(inner) + f(inner + near)) * 64 / 12;
	};
	const Line left = flat > end ? Line::through(-flat, 0, -end, f(-end)) : Line{};
	Table result =
		curve.shape == Curve::Odd
			? Table(ModePositive, SymmetryOdd, knotShift, { 0, 0 }, { end, 1 })
				  .lines({}, { 0, 1 })
		: curve.shape == Curve::Step
			? Table(ModeCentred, SymmetryNone, knotShift, { -flat, 0 }, { flat, 1 })
				  .lines(left, Line::through(end, f(end), flat, 1))
			: Table(ModeCentred, SymmetryNone, knotShift, { -flat, 0 },
				{ infinity, infinity })
				  .lines(left, { 1 / scale, 0 });

	result.knotsOf(knot).scale = scale;
	return result;
}

double sigmoid(double x)
{
	return 1 / (1 + std::exp(-x));
}

double geluGate(double x)
{
	return (1 + std::erf(x / std::numbers::sqrt2)) / 2;
}

double geluTanhGate(double x)
{
	return sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

double hardSwish(double x)
{
	return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
}

/// slope * x + intercept, clipped.
Table clipped(Line line, double least, double most)
{
	least = std::min(least, most);
	if (line.slope == 0)
		least = most = std::clamp(line.intercept, least, most);

	const auto reaching = [&](double y) {
		return Limit{ line.slope == 0 ? 0 : (y - line.intercept) / line.slope, y };
	};
	return Table(ModeCentred, SymmetryNone, linesOnly, reaching(line.slope < 0 ? most : least),
		     reaching(line.slope < 0 ? least : most))
		.lines(line, line)
		.knotsOf([&](int) { return line.intercept; });
}

Table exp2()
{
	return Table(ModeExp2, SymmetryNone, 5, { -25, 0 }, { 16, infinity }).knotsOf([](int i) {
		return std::exp2(i / 32.0);
	});
}

Table tableOf(const Activation &activation)
{
	using enum Activation::Kind;

	switch (activation.kind) {
	case Clip:
		return clipped({ 1, 0 }, activation.alpha, activation.beta);
	case HardSigmoid:
		return clipped({ activation.alpha, activation.beta }, 0, 1);
	case LeakyRelu:
		return Table(ModeCentred, SymmetryNone, linesOnly,
			     { -infinity, -65536.0 * activation.alpha }, { infinity, infinity })
			.lines({ activation.alpha, 0 }, { 1, 0 });
	case Sigmoid:
		return fit({ sigmoid, 8, 10.5, Curve::Step });
	case Tanh:
		return fit({ [](double x) { return std::tanh(x); }, 4, 4, Curve::Odd });
	case Erf:
		return fit({ [](double x) { return std::erf(x); }, 8 / 3.0, 8 / 3.0, Curve::Odd });
	case HardSwish:
		return fit({ hardSwish, 3, 3, Curve::Ramp });
	case Silu:
		return fit({ [](double x) { return x * sigmoid(x); }, 6.4, 9, Curve::Ramp });
	case Gelu:
		return fit({ [](double x) { return x * geluGate(x); }, 3.2, 3.8, Curve::Ramp });
	case GeluTanh:
		return fit({ [](double x) { return x * geluTanhGate(x); }, 3.2, 3.8, Curve::Ramp });
	case Exp: {
		Table result = exp2();

		result.scale = std::numbers::log2e;
		return result;
	}
	// These three take the mantissa apart from the exponent.
	case Sqrt:
		return Table(ModeRoot, SymmetryPositive, 4, { 0, 0 }, { infinity, infinity })
			.knotsOf([](int i) { return std::sqrt(i / 16.0); }, 8);
	case ReciprocalSqrt:
		return Table(ModeReciprocalRoot, SymmetryPositive, 4, { 0, infinity },
			     { infinity, 0 })
			.knotsOf([](int i) { return 1 / std::sqrt(i / 16.0); }, 8);
	case Reciprocal:
		return Table(ModeReciprocal, SymmetryOdd, 6, { 0, infinity }, { infinity, 0 })
			.knotsOf([](int i) { return 1 / (0.5 + i / 64.0); });
	default:
		fail(EINVAL, "activation {} has no table", static_cast<int>(activation.kind));
	}
}

} // namespace

Finish finishFor(const Activation &activation, float scale)
{
	if (activation.kind == Activation::None || activation.kind == Activation::Relu)
		return { Half::from(scale), activation.kind == Activation::Relu };

	const Table made = tableOf(activation);
	return { Half::from(scale * made.scale), false, made.words };
}

std::optional<Finish> gateFor(const Activation &activation)
{
	if (activation.kind == Activation::Silu)
		return finishFor({ Activation::Sigmoid });
	if (activation.kind == Activation::HardSwish)
		return finishFor({ Activation::HardSigmoid, 1 / 6.0F, 0.5F });
	if (activation.kind != Activation::Gelu && activation.kind != Activation::GeluTanh)
		return {};

	const Table made = fit({ activation.kind == Activation::Gelu ? geluGate : geluTanhGate, 4,
				 4.5, Curve::Step });
	return Finish{ Half::from(made.scale), false, made.words };
}

const isa::TableWords &exp2Table()
{
	static const isa::TableWords words = exp2().words;

	return words;
}

} // namespace ane::compiler
