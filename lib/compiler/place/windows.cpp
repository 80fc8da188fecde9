// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Convolution and pooling. The engine's own windows run along rows of pixels. Any other window is a
// view of a tensor whose rows are its channels, because then no stride or padding touches the row.
#include "operations.h"

#include <algorithm>

namespace ane::compiler
{

namespace
{

constexpr Axis channels = 1;
constexpr Axis height = 2;
constexpr Axis width = 3;
/// The widest result that a convolution is reported to have run with, rounded up to a work unit.
constexpr int64_t workUnit = 128;

int64_t spanOf(const Window &window, size_t axis)
{
	return (window.kernel.at(axis) - 1) * window.dilation.at(axis) + 1;
}

Block paddedImages(const Dims &dims)
{
	return imagesOf(View::of(0, 0, dims, paddedStrides(dims, width).first));
}

/// Fills in the geometry of a step, and says whether the engine has such a window.
template <typename AnyStep>
bool describe(AnyStep &step, const Dims &from, const Dims &to, const Window &window)
{
	constexpr int64_t beyondAnyField = 64;
	// A stride means nothing along an axis with one result.
	const int64_t stride = to[width] > 1    ? window.stride[1]
			       : to[height] > 1 ? window.stride[0]
						: 1;

	if ((to[height] > 1 && window.stride[0] != stride) ||
	    std::max({ stride, spanOf(window, 0), spanOf(window, 1), window.padBefore[0],
		       window.padBefore[1] }) > beyondAnyField)
		return false;
	step.x = paddedImages(from);
	step.y = paddedImages(to);
	step.kernelHeight = spanOf(window, 0);
	step.kernelWidth = spanOf(window, 1);
	step.stride = stride;
	step.padTop = window.padBefore[0];
	step.padLeft = window.padBefore[1];
	return fits(step);
}

template <typename AnyStep>
Value runOnImages(Planner &planner, const Value &x, const Dims &dims, AnyStep step)
{
	step.x = imagesOf(planner.arrange(x, width));

	const View y = planner.fresh(dims, width);
	step.y = imagesOf(y);
	planner.add(std::move(step));
	return valueOf(y);
}

/// With channels as the row, and padding for every window to lie inside.
View paddedForWindows(Planner &planner, const Value &x, const Dims &dims, const Window &window,
		      float fill)
{
	Dims padded = x->dims;

	for (size_t i = 0; i < 2; i++)
		padded[height + i] =
			std::max(padded[height + i] + window.padBefore.at(i),
				 (dims[height + i] - 1) * window.stride.at(i) + spanOf(window, i));
	return planner.pad(x, { 0, 0, window.padBefore[0], window.padBefore[1] }, padded, channels,
			   fill);
}

/// N x Ho x Wo x Kh x Kw x @p columns, with elements that overlap.
View windowsOf(const View &x, const Dims &dims, const Window &window, int64_t columns)
{
	return View::of(
		x.buffer, x.offset,
		{ dims[0], dims[height], dims[width], window.kernel[0], window.kernel[1], columns },
		{ x.stride(0), x.stride(height) * window.stride[0],
		  x.stride(width) * window.stride[1], x.stride(height) * window.dilation[0],
		  x.stride(width) * window.dilation[1], halfSize });
}

/// From N x Ho x Wo x inputs.
Value linearOverPixels(Planner &planner, const Value &pixels, const Convolution &how,
		       const Columns &columns = {})
{
	return planner.transpose(linear(planner, pixels, how.weights, how.activation, columns),
				 { 0, 3, 1, 2 });
}

/// The host lays each patch out as a row.
Value convolvePatches(Planner &planner, const Value &x, const Dims &dims, const Convolution &how)
{
	const Value cut =
		planner.reshape(x, { dims[0], x->dims[channels], dims[height], how.window.kernel[0],
				     dims[width], how.window.kernel[1] });
	const Value patches = planner.transpose(cut, { 0, 2, 4, 1, 3, 5 });

	return linearOverPixels(planner,
				planner.reshape(patches, { dims[0], dims[height], dims[width],
							   how.weights.columns }),
				how);
}

/// A window's taps, each padded to whole lines, make one row. In one dimension those rows overlap
/// in the source itself, and nothing is copied.
Value convolveAsLinear(Planner &planner, const Value &x, const Dims &dims, const Convolution &how)
{
	const int64_t taps = how.window.kernel[0] * how.window.kernel[1];
	const int64_t inputs = x->dims[channels];
	const auto padded = static_cast<int64_t>(roundUp(inputs, halvesInLine));
	const View source = paddedForWindows(planner, x, dims, how.window, 0);
	Columns columns(taps * padded, -1);

	for (int64_t tap = 0; tap < taps; tap++)
		for (int64_t input = 0; input < inputs; input++)
			columns[tap * padded + input] = static_cast<int32_t>(input * taps + tap);

	const Value rows = valueOf(
		*windowsOf(source, dims, how.window, padded)
			 .reshaped({ dims[0] * dims[height] * dims[width], taps * padded }));
	planner.arrange(rows, 1);
	return planner.transpose(
		planner.reshape(linear(planner, rows, how.weights, how.activation, columns),
				{ dims[0], dims[height], dims[width], dims[channels] }),
		{ 0, 3, 1, 2 });
}

/// Each tap becomes a channel of a 1x1 convolution.
Value convolveTaps(Planner &planner, const Value &x, const Dims &dims, const Convolution &how)
{
	const Dims gathered{ dims[0], how.groups * how.weights.columns, dims[height], dims[width] };
	step::Convolve step{ .x = {}, .y = {}, .groups = static_cast<uint32_t>(how.groups) };

	if (!describe(step, gathered, dims, {}))
		fail(E2BIG,
		     "a group has {} weights for each output, which is more than a task takes",
		     how.weights.columns);

	const View windows = windowsOf(paddedForWindows(planner, x, dims, how.window, 0), dims,
				       how.window, x->dims[channels]);
	Scaled weights = scaled(how.weights, planner.scales.at(&how.weights), {}, how.weights.rows,
				true, how.activation);

	step.kernel = std::move(weights.kernel);
	step.finish = weights.finish;
	return runOnImages(
		planner, valueOf(*windows.transposed(Dims{ 0, 5, 3, 4, 1, 2 }).reshaped(gathered)),
		dims, std::move(step));
}

/// A dilated kernel as a larger one with zeros.
Columns dilated(const Convolution &how)
{
	const Window &window = how.window;
	const int64_t taps = window.kernel[0] * window.kernel[1];
	const int64_t area = spanOf(window, 0) * spanOf(window, 1);

	if (area == taps)
		return {};

	Columns columns(how.weights.columns / taps * area, -1);
	for (int32_t i = 0; i < how.weights.columns; i++)
		columns[i / taps * area +
			i % taps / window.kernel[1] * window.dilation[0] * spanOf(window, 1) +
			i % window.kernel[1] * window.dilation[1]] = i;
	return columns;
}

} // namespace

Value convolve(Planner &planner, const Value &x, const Dims &dims, const Convolution &how)
{
	const Window &window = how.window;
	const bool tiles = window.kernel == window.stride &&
			   spanOf(window, 0) == window.kernel[0] &&
			   spanOf(window, 1) == window.kernel[1] &&
			   window.padBefore == std::array<int64_t, 2>{} &&
			   x->dims[height] == dims[height] * window.kernel[0] &&
			   x->dims[width] == dims[width] * window.kernel[1];
	const bool pointwise = tiles && window.kernel == std::array<int64_t, 2>{ 1, 1 };
	const bool byChannel = x->dims[channels] > 1 && x->hasRow(channels) && !x->hasRow(width);
	const bool series =
		x->dims[height] == 1 && (byChannel || dims[width] > workUnit) && !pointwise;
	step::Convolve step{ .x = {}, .y = {}, .groups = static_cast<uint32_t>(how.groups) };
	const bool native = describe(step, x->dims, dims, window);

	if (how.groups == 1) {
		if (pointwise && (byChannel || !native))
			return linearOverPixels(planner, planner.transpose(x, { 0, 2, 3, 1 }), how);
		if (tiles && !native && x->free() && !x->shared)
			return convolvePatches(planner, x, dims, how);
		if (series || !native)
			return convolveAsLinear(planner, x, dims, how);
	} else if (!native) {
		return convolveTaps(planner, x, dims, how);
	}

	Scaled weights = scaled(how.weights, planner.scales.at(&how.weights), dilated(how),
				how.weights.rows, true, how.activation);
	step.kernel = std::move(weights.kernel);
	step.finish = weights.finish;
	return runOnImages(planner, x, dims, std::move(step));
}

Value maxPool(Planner &planner, const Value &x, const Dims &dims, const Window &window)
{
	constexpr float lowestHalf = -65504;
	const bool gaps =
		spanOf(window, 0) != window.kernel[0] || spanOf(window, 1) != window.kernel[1];

	if (step::MaxPool step; !gaps && describe(step, x->dims, dims, window))
		return runOnImages(planner, x, dims, step);

	// Each pass doubles the taps that a value stands for, and the last two runs overlap.
	Value y = valueOf(paddedForWindows(planner, x, dims, window, lowestHalf));
	for (const Axis axis : { height, width }) {
		const size_t i = axis - height;
		const auto pair = [&](int64_t taps, int64_t count, int64_t step) {
			Value first = planner.slice(y, axis, 0, count, step);

			if (!taps)
				return first;
			return binary(
				planner, first,
				planner.slice(y, axis, taps * window.dilation.at(i), count, step),
				layer::Operation::Maximum);
		};
		int64_t covered = 1;

		for (; 2 * covered < window.kernel.at(i); covered *= 2)
			y = pair(covered, y->dims[axis] - covered * window.dilation.at(i), 1);
		y = pair(window.kernel.at(i) - covered, dims[axis], window.stride.at(i));
	}
	return y;
}

Value upsample(Planner &planner, const Value &x, bool bilinear)
{
	const Dims dims{ x->dims[0], x->dims[channels], 2 * x->dims[height], 2 * x->dims[width] };
	const step::Upsample step{ paddedImages(x->dims), paddedImages(dims), bilinear };

	if (fits(step))
		return runOnImages(planner, x, dims, step);

	// Each half takes a line of the other, for the pixels at their seam.
	const int64_t middle = x->dims[width] / 2 / halvesInLine * halvesInLine;
	if (middle <= halvesInLine)
		fail(E2BIG, "a picture of {} is too large to upsample", ane::toString(x->dims));

	const int64_t rest = x->dims[width] - middle;
	const Value left =
		upsample(planner, planner.slice(x, width, 0, middle + halvesInLine), bilinear);
	const Value right = upsample(
		planner, planner.slice(x, width, middle - halvesInLine, rest + halvesInLine),
		bilinear);
	return planner.concat({ planner.slice(left, width, 0, 2 * middle),
				planner.slice(right, width, 2 * halvesInLine, 2 * rest) },
			      width);
}

} // namespace ane::compiler
