// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Resize. Each axis is a linear map of its own: one that the engine has, a choice of elements, or
// a constant matrix.
#include "node.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler::front
{

namespace
{

enum class Mode {
	Nearest,
	Linear,
	Cubic
};
enum class Origin {
	HalfPixel,
	Asymmetric,
	AlignCorners,
	PyTorch,
	Symmetric,
	TensorFlow
};
enum class Rounding {
	PreferFloor,
	PreferCeil,
	Floor,
	Ceil
};

struct Method {
	Mode mode;
	Origin origin;
	Rounding rounding;
	double cubicSlope;
	bool antialias;
	bool excludesOutside;
};

struct Axis {
	int64_t from;
	int64_t to;
	float scale;
};

/// Where in the source an element of the result lies. Ties for the nearest element fall as in
/// ONNX Runtime only if this is done in float32.
float placeOf(Origin origin, const Axis &axis, int64_t index)
{
	const auto i = static_cast<float>(index);
	const auto from = static_cast<float>(axis.from);
	const auto to = static_cast<float>(axis.to);
	const float centred = (i + 0.5F) / axis.scale - 0.5F;

	switch (origin) {
	case Origin::HalfPixel:
		break;
	case Origin::Asymmetric:
		return i / axis.scale;
	case Origin::AlignCorners:
		return axis.to > 1 ? i * (from - 1) / (to - 1) : 0;
	case Origin::PyTorch:
		return axis.to > 1 ? centred : 0;
	case Origin::Symmetric:
		return from / 2 * (1 - to / (axis.scale * from)) + (i + 0.5F) / axis.scale - 0.5F;
	case Origin::TensorFlow:
		return (i + 0.5F) / axis.scale;
	}
	return centred;
}

Dims nearestOf(Store &store, const Method &method, const Axis &axis)
{
	store.reserve(axis.to);

	Dims indices = sequence(0, axis.to);
	for (int64_t &index : indices) {
		const double place = placeOf(method.origin, axis, index);
		const std::array rounded = { std::ceil(place - 0.5), std::floor(place + 0.5),
					     std::floor(place), std::ceil(place) };

		index = static_cast<int64_t>(
			std::clamp(rounded[static_cast<size_t>(method.rounding)], 0.0,
				   static_cast<double>(axis.from - 1)));
	}
	return indices;
}

double weightAt(const Method &method, double distance)
{
	const double a = method.cubicSlope;

	if (method.mode == Mode::Linear)
		return std::max(1 - distance, 0.0);
	if (distance <= 1)
		return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
	return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/// With a row for each element of the result.
Reals matrixOf(Store &store, const Method &method, const Axis &axis)
{
	store.reserve(axis.to * axis.from);

	const double stretch = method.antialias ? std::min(axis.scale, 1.0F) : 1;
	const double reach = (method.mode == Mode::Linear ? 1 : 2) / stretch;
	Reals matrix(axis.to * axis.from);

	for (int64_t row = 0; row < axis.to; row++) {
		const std::span weights = std::span(matrix).subspan(row * axis.from, axis.from);
		const double place = placeOf(method.origin, axis, row);
		double sum = 0;

		for (int64_t tap = std::llround(place - reach); tap <= std::llround(place + reach);
		     tap++) {
			const int64_t inside = std::clamp<int64_t>(tap, 0, axis.from - 1);
			const double weight = weightAt(
				method, std::abs(static_cast<double>(tap) - place) * stretch);

			if (inside == tap || !method.excludesOutside) {
				weights[inside] += weight;
				sum += weight;
			}
		}
		for (double &weight : weights)
			weight /= sum;
	}
	return matrix;
}

/// Whether each element comes a whole number of times.
bool repeats(const Dims &indices, const Axis &axis)
{
	if (axis.to % axis.from)
		return false;
	for (int64_t i = 0; i < axis.to; i++)
		if (indices[i] != i / (axis.to / axis.from))
			return false;
	return true;
}

/// Whether the engine's Upsample does this to an axis.
bool doubles(Store &store, const Method &method, const Axis &axis)
{
	if (axis.to != 2 * axis.from)
		return false;
	if (method.mode == Mode::Nearest)
		return repeats(nearestOf(store, method, axis), axis);
	return method.mode == Mode::Linear && axis.scale == 2 &&
	       (method.origin == Origin::HalfPixel || method.origin == Origin::PyTorch ||
		method.origin == Origin::Symmetric);
}

Value resizeAxis(Builder &b, const Value &x, size_t index, const Method &method, const Axis &axis)
{
	if (method.mode != Mode::Nearest) {
		const Value matrix =
			b.constant({ axis.to, axis.from }, matrixOf(b.store, method, axis));
		const Value rows = b.reshape(x, raised(x.dims, 2));
		const size_t last = rows.rank() - 1;
		const size_t moved = index + rows.rank() - x.rank();

		return b.reshape(
			b.turn(b.product(b.turn(rows, moved, last), b.turn(matrix)), moved, last),
			replaced(x.dims, index, axis.to));
	}

	const Dims indices = nearestOf(b.store, method, axis);
	if (!repeats(indices, axis))
		return b.take(x, index, indices);

	Dims apart = x.dims;
	apart.insert(apart.begin() + index + 1, 1);
	return b.reshape(
		b.expand(b.reshape(x, apart), replaced(apart, index + 1, axis.to / axis.from)),
		replaced(x.dims, index, axis.to));
}

Value apply(Node &n, Method method, const std::vector<Axis> &axes, bool roundsByDirection)
{
	Builder &b = n.b;
	Dims &dims = n.expected.emplace();

	for (const Axis &axis : axes)
		dims.push_back(axis.to);

	Value x = method.mode == Mode::Nearest ? n.input(0) : n.real(0);
	if (!countOf(dims))
		refuse("its result is empty");
	if (method.antialias && method.mode == Mode::Nearest)
		invalid("antialias needs a linear or a cubic mode");

	const auto stays = [](const Axis &axis) { return axis.from == axis.to && axis.scale == 1; };
	if (x.rank() == 4 && stays(axes[0]) && stays(axes[1]) &&
	    doubles(b.store, method, axes[2]) && doubles(b.store, method, axes[3]))
		return b.add(layer::Upsample{ method.mode == Mode::Linear }, { x }, dims);

	for (size_t index = axes.size(); index--;) {
		if (roundsByDirection)
			method.rounding = axes[index].scale < 1 ? Rounding::Ceil : Rounding::Floor;
		if (!stays(axes[index]))
			x = resizeAxis(b, x, index, method, axes[index]);
	}
	return x;
}

std::vector<Axis> unchanged(const Value &x)
{
	std::vector<Axis> axes;

	if (!x.count())
		refuse("its input is empty");
	for (const int64_t size : x.dims)
		axes.push_back({ size, size, 1 });
	return axes;
}

void scaleAxes(std::vector<Axis> &axes, const Dims &which, const Reals &scales, Origin origin)
{
	if (scales.size() != which.size())
		invalid("it has {} scales for {} axes", scales.size(), which.size());
	for (size_t i = 0; i < which.size(); i++) {
		Axis &axis = axes[which[i]];

		axis.scale = static_cast<float>(scales[i]);

		const float size = axis.scale * static_cast<float>(axis.from);
		if (!(size > 0 && size <= mostElements))
			invalid("a scale can't be {}", axis.scale);
		axis.to = static_cast<int64_t>(size);
		if (origin == Origin::AlignCorners && size != std::floor(size))
			refuse("ONNX and ONNX Runtime differ on align_corners where a scale gives "
			       "no whole size");
	}
}

void sizeAxes(const Node &n, std::vector<Axis> &axes, const Dims &which, const Dims &sizes)
{
	enum {
		Stretch,
		NotLarger,
		NotSmaller
	};
	const size_t policy =
		n.choice("keep_aspect_ratio_policy", { "stretch", "not_larger", "not_smaller" });
	float common = policy == NotLarger ? HUGE_VALF : 0;

	if (sizes.size() != which.size())
		invalid("it has {} sizes for {} axes", sizes.size(), which.size());
	for (size_t i = 0; i < which.size(); i++) {
		Axis &axis = axes[which[i]];

		axis.to = sizes[i];
		axis.scale = static_cast<float>(axis.to) / static_cast<float>(axis.from);
		common = policy == NotLarger ? std::min(common, axis.scale)
					     : std::max(common, axis.scale);
	}
	for (size_t i = 0; i < which.size() && policy != Stretch; i++) {
		Axis &axis = axes[which[i]];

		axis.scale = common;
		axis.to = std::llround(common * static_cast<float>(axis.from));
	}
}

/// Upsample, and Resize in opset 10.
Value upsample(Node &n)
{
	const auto mode = static_cast<Mode>(n.choice("mode", { "nearest", "linear" }));
	const auto *listed = std::get_if<std::vector<float>>(n.attribute("scales"));
	std::vector<Axis> axes = unchanged(n.input(0));

	if (n.attribute("scales") && (!listed || n.has(1)))
		invalid("its scales must be one list of floats");
	scaleAxes(axes, sequence(0, axes.size()),
		  listed ? Reals(listed->begin(), listed->end())
			 : n.b.store.reals(n.constant(1, "scales")),
		  Origin::Asymmetric);
	return apply(n, { mode, Origin::Asymmetric, Rounding::Floor, 0, false, false }, axes, true);
}

Value resize(Node &n)
{
	if (n.opset < 11) {
		for (const char *name : { "antialias", "axes", "coordinate_transformation_mode",
					  "exclude_outside", "nearest_mode" })
			if (n.attribute(name))
				invalid("the attribute '{}' is not in opset {}", name, n.opset);
		return upsample(n);
	}

	const Method method = {
		static_cast<Mode>(n.choice("mode", { "nearest", "linear", "cubic" })),
		static_cast<Origin>(n.choice("coordinate_transformation_mode",
					     { "half_pixel", "asymmetric", "align_corners",
					       "pytorch_half_pixel", "half_pixel_symmetric",
					       "tf_half_pixel_for_nn" })),
		static_cast<Rounding>(
			n.choice("nearest_mode",
				 { "round_prefer_floor", "round_prefer_ceil", "floor", "ceil" })),
		n.number("cubic_coeff_a", -0.75F),
		n.integer("antialias", 0) != 0,
		n.integer("exclude_outside", 0) != 0,
	};
	std::vector<Axis> axes = unchanged(n.input(0));
	const Dims which = axesOf(n.integers("axes", sequence(0, axes.size())), axes.size());
	const bool scaled = n.has(2) && n.input(2).count();

	if (scaled == (n.has(3) && n.input(3).count()))
		invalid("it needs either scales or sizes");
	if (scaled)
		scaleAxes(axes, which, n.b.store.reals(n.constant(2, "scales")), method.origin);
	else
		sizeAxes(n, axes, which, bounded(n.integers(3, "sizes"), 0, "sizes"));
	return apply(n, method, axes, false);
}

// The region of interest and the extrapolation value act only in tf_crop_and_resize.
constexpr Operator resizeRows[] = {
	{ "Resize", 4,
	  "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
	  "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
	  resize,
	  "Constant scales or sizes, in every mode but tf_crop_and_resize. Doubling, nearest or "
	  "bilinear with half-pixel centres, costs least." },
	{ "Upsample", 2, "mode scales", upsample, "Constant scales." },
};

} // namespace

std::span<const Operator> resizeOperators()
{
	return resizeRows;
}

} // namespace ane::compiler::front
