// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Patterns are matched by what they compute. Scalar factors and offsets are read off wherever they
// stand, so x * 0.5 * (1 + erf(x / 1.414)) is a GELU in every order of its operations.
#include "passes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ane::compiler::front
{

namespace
{

/// How many layers a pattern looks back.
constexpr int reach = 8;

/// Loose enough for constants that were rounded to float16.
bool near(double a, double b)
{
	return std::abs(a - b) <= 1e-3 * std::max(std::abs(a), std::abs(b));
}

double snapped(double factor)
{
	const double power =
		std::copysign(std::exp2(std::round(std::log2(std::abs(factor)))), factor);

	return near(factor, power) ? power : factor;
}

bool isTame(double factor)
{
	return std::abs(factor) >= 0x1p-10 && std::abs(factor) <= 0x1p10;
}

/// factor * base + offset.
struct Affine {
	TensorId base;
	double factor = 1;
	double offset = 0;
};

Affine affineOf(const Net &net, TensorId id)
{
	Affine form = { id };

	for (int i = 0; i < reach; i++) {
		if (const std::optional factor = net.scalarOperand(form.base, Operation::Multiply))
			form.factor *= *factor;
		else if (const std::optional offset = net.scalarOperand(form.base, Operation::Add))
			form.offset += form.factor * *offset;
		else
			break;
		form.base = net.source(form.base);
	}
	return form;
}

/// Coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

/// @p id as a polynomial in @p x.
std::optional<Cubic> cubicOf(const Net &net, TensorId id, TensorId x, int depth = reach)
{
	if (id == x)
		return Cubic{ 0, 1 };
	if (const std::optional<double> value = net.scalar(id))
		return Cubic{ *value };
	if (!depth || !(net.is(id, Operation::Add) || net.is(id, Operation::Multiply)))
		return {};

	const std::optional<Cubic> a = cubicOf(net, net.source(id, 0), x, depth - 1);
	const std::optional<Cubic> b = a ? cubicOf(net, net.source(id, 1), x, depth - 1) : a;
	Cubic result{};

	if (!b)
		return {};
	for (size_t i = 0; i < result.size(); i++) {
		if (net.is(id, Operation::Add)) {
			result[i] = (*a)[i] + (*b)[i];
			continue;
		}
		for (size_t j = 0; j < result.size(); j++) {
			if (i + j < result.size())
				result[i + j] += (*a)[i] * (*b)[j];
			else if ((*a)[i] * (*b)[j] != 0)
				return {};
		}
	}
	return result;
}

/// gain * g(slope * x + offset), where z * g(z) is the activation @ref kind.
struct Gate {
	Activation::Kind kind;
	double gain;
	double slope;
	double offset;
};

/// The tanh form of GELU has tanh(sqrt(2 / pi) * (z + 0.044715 * z^3)).
std::optional<Gate> tanhGate(double gain, const Cubic &u, double offsetBySlope)
{
	const double linear = std::sqrt(2 / std::numbers::pi);
	const double cubic = linear * 0.044715;
	const double a = std::cbrt(u[3] / cubic);
	const double b = a * offsetBySlope;

	if (!near(u[2], 3 * cubic * a * a * b) || !near(u[1], linear * a + 3 * cubic * a * b * b) ||
	    !near(u[0], linear * b + cubic * b * b * b))
		return {};
	return Gate{ Activation::GeluTanh, gain, a, b };
}

/// Of outer.factor * activation(u) + outer.offset, as a gate for @p gated.
std::optional<Gate> gateOf(const Activation &activation, const Affine &outer, const Cubic &u,
			   const Affine &gated)
{
	using std::numbers::sqrt2;
	const bool centred = near(outer.factor, outer.offset);
	const double alpha = activation.alpha;
	const double beta = activation.beta;

	if (activation.kind == Activation::Tanh && centred)
		return tanhGate(2 * outer.factor, u, gated.offset / gated.factor);
	if (u[2] != 0 || u[3] != 0)
		return {};
	if (activation.kind == Activation::Erf && centred)
		return Gate{ Activation::Gelu, 2 * outer.factor, sqrt2 * u[1], sqrt2 * u[0] };
	if (outer.offset != 0)
		return {};
	if (activation.kind == Activation::Sigmoid)
		return Gate{ Activation::Silu, outer.factor, u[1], u[0] };
	if (activation.kind == Activation::HardSigmoid)
		return Gate{ Activation::HardSwish, outer.factor, 6 * alpha * u[1],
			     6 * (alpha * u[0] + beta) - 3 };
	if (activation.kind == Activation::Clip && alpha == 0)
		return Gate{ Activation::HardSwish, outer.factor * beta, 6 * u[1] / beta,
			     6 * u[0] / beta - 3 };
	return {};
}

/// A value times a gate that is a function of that value: GELU, SiLU or HardSwish.
std::optional<Value> selfGated(Builder &b, TensorId value, TensorId other)
{
	const Net &net = b.net;
	const Affine outer = affineOf(net, other);

	if (!net.as<layer::Activate>(outer.base))
		return {};

	const Affine x = affineOf(net, value);
	const std::optional<Cubic> u = cubicOf(net, net.source(outer.base), x.base);
	const std::optional gate =
		u ? gateOf(net.activation(outer.base), outer, *u, x) : std::nullopt;
	if (!gate)
		return {};

	// The gate's argument must be a multiple of the value.
	const double ratio = gate->slope / x.factor;
	if (!isTame(gate->slope) || !isTame(gate->gain / ratio) ||
	    !(std::abs(gate->offset - ratio * x.offset) < 1e-3))
		return {};

	const Value z = b.plus(b.times(b.valueOf(x.base), snapped(gate->slope)), ratio * x.offset);
	return b.times(b.activate(z, { gate->kind }), snapped(gate->gain / ratio));
}

/// If @p id is y - mean(y), with a mean of the shape @p dims, y.
std::optional<TensorId> uncentred(const Net &net, TensorId id, const Dims &dims)
{
	if (!net.is(id, Operation::Subtract))
		return {};

	const TensorId mean = net.source(id, 1);
	const auto *reduce = net.as<layer::Reduce>(mean);
	if (!reduce || reduce->kind != layer::Reduce::Mean || net[mean].dims != dims ||
	    net.source(mean) != net.source(id))
		return {};
	return net.source(id);
}

/// x / sqrt(mean(x * x) + epsilon), where x may be centred.
std::optional<Value> normalisation(Builder &b, TensorId x, TensorId other)
{
	const Net &net = b.net;
	const Affine outer = affineOf(net, other);

	if (outer.offset != 0 || net.activation(outer.base).kind != Activation::ReciprocalSqrt)
		return {};

	const Affine inner = affineOf(net, net.source(outer.base));
	const auto *reduce = net.as<layer::Reduce>(inner.base);
	if (!reduce || reduce->kind == layer::Reduce::Maximum)
		return {};

	const TensorId square = net.source(inner.base);
	if (!net.is(square, Operation::Multiply) || net.source(square, 0) != net.source(square, 1))
		return {};

	// The mean may be subtracted twice over: once for the variance, and once for the result.
	const Dims &dims = net[inner.base].dims;
	const std::optional<TensorId> whole = uncentred(net, x, dims);
	if (x != net.source(square) &&
	    (!whole || whole != uncentred(net, net.source(square), dims)))
		return {};

	Dims axes = sequence(0, dims.size());
	std::erase_if(axes, [&](int64_t axis) { return dims[axis] == net[x].dims[axis]; });

	const auto count = static_cast<double>(countOf(picked(net[x].dims, axes)));
	const double factor = inner.factor * (reduce->kind == layer::Reduce::Sum ? count : 1);
	const double gain = outer.factor / std::sqrt(factor);
	if (!isTame(gain) || !(inner.offset >= 0))
		return {};

	const layer::Normalise op = { static_cast<float>(inner.offset / factor),
				      whole.has_value() };
	return b.times(b.across(op, b.valueOf(whole.value_or(x)), axes), snapped(gain));
}

/// Whether @p id is a Reshape of the batch axes of some matrices.
bool regroups(const Net &net, TensorId id)
{
	return net.as<layer::Reshape>(id) && endAlike(net[id].dims, net[net.source(id)].dims, 2);
}

/// What lies between a Product and the Softmax that alone reads it.
struct Scores {
	TensorId product;
	double scale = 1;
	/// Each with its factor.
	std::vector<std::pair<TensorId, double>> masks{};
	/// The shape of the scores where the masks are added.
	std::optional<Dims> dims{};
};

std::optional<Scores> scoresOf(const Net &net, TensorId id, int depth = reach)
{
	if (!depth || net[id].uses > 1)
		return {};
	if (const auto *product = net.as<layer::Product>(id))
		return Scores{ id, product->scale };
	if (regroups(net, id))
		return scoresOf(net, net.source(id), depth - 1);
	if (const std::optional<double> factor = net.scalarOperand(id, Operation::Multiply)) {
		std::optional<Scores> scores = scoresOf(net, net.source(id), depth - 1);

		if (scores) {
			scores->scale *= *factor;
			for (auto &mask : scores->masks)
				mask.second *= *factor;
		}
		return scores;
	}
	for (size_t side = 0; side < 2 && net.is(id, Operation::Add); side++) {
		const Dims &dims = net[id].dims;
		std::optional<Scores> scores = scoresOf(net, net.source(id, side), depth - 1);

		if (scores && net[net.source(id, side)].dims == dims &&
		    scores->dims.value_or(dims) == dims) {
			scores->masks.emplace_back(net.source(id, 1 - side), 1);
			scores->dims = dims;
			return scores;
		}
	}
	return {};
}

/// An operand of @p product, for a product whose batch axes are @p batch.
std::optional<Value> regrouped(Builder &b, TensorId product, size_t index, const Dims &batch)
{
	const Value x = b.valueOf(b.net.source(product, index));
	const Dims own = leading(b.net[product].dims, 2);

	if (x.constant || (own != batch && own != leading(x.dims, 2)))
		return {};
	return own == batch ? x : b.reshape(x, joined(batch, { x.dims.end() - 2, x.dims.end() }));
}

std::optional<Value> attention(Builder &b, TensorId id)
{
	const Net &net = b.net;
	const Dims &dims = net[id].dims;
	TensorId at = net.source(id);
	std::optional<TensorId> guard;

	if (leading(net[at].dims, 2) != leading(dims, 2))
		return {};
	if (regroups(net, at) && net[at].uses == 1)
		at = net.source(at);
	// A factor for each row, as exporters use to clear rows that are all masked.
	if (net.is(at, Operation::Multiply) && net[at].uses == 1 &&
	    net[net.source(at, 1)].dims.back() == 1 && net[net.source(at)].dims == net[at].dims) {
		guard = net.source(at, 1);
		at = net.source(at);
	}
	if (!net.as<layer::Softmax>(at) || net[at].uses > 1)
		return {};

	const std::optional<Scores> scores = scoresOf(net, net.source(at));
	if (!scores || scores->scale < 0 || !isTame(scores->scale))
		return {};

	const Dims batch = leading(scores->dims.value_or(dims), 2);
	const std::optional<Value> q = regrouped(b, scores->product, 0, batch);
	const std::optional<Value> k = regrouped(b, scores->product, 1, batch);
	const std::optional<Value> v = regrouped(b, id, 1, batch);
	if (!q || !k || !v)
		return {};

	std::vector<Value> sources = { *q, b.turn(*k), *v };
	for (const auto &[tensor, factor] : scores->masks) {
		const Value mask = b.times(b.valueOf(tensor), factor);

		if (sources.size() == 3)
			sources.push_back(mask);
		else
			sources[3] = b.plus(sources[3], mask);
	}

	const Dims matrix(dims.end() - 2, dims.end());
	Value y = b.add(layer::Attention{ static_cast<float>(scores->scale) }, sources,
			joined(batch, matrix));
	if (guard)
		y = b.times(b.reshape(y, joined(leading(net[at].dims, 2), matrix)),
			    b.valueOf(*guard));
	return b.times(b.reshape(y, dims), net.as<layer::Product>(id)->scale);
}

} // namespace

std::optional<Value> recognise(Builder &b, TensorId id)
{
	const Net &net = b.net;

	if (net.as<layer::Product>(id))
		return attention(b, id);
	for (size_t side = 0; side < 2 && net.is(id, Operation::Multiply); side++) {
		for (const auto pattern : { selfGated, normalisation }) {
			const TensorId value = net.source(id, side);

			if (net[value].constant || net[value].dims != net[id].dims)
				continue;
			if (std::optional<Value> found =
				    pattern(b, value, net.source(id, 1 - side)))
				return found;
		}
	}
	return {};
}

} // namespace ane::compiler::front
