// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Convolution and pooling. One spatial axis is the width of a picture that is one row high.
#include "node.h"

#include <algorithm>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

/// A window and the source that it slides over, in two dimensions.
struct Sliding {
	Window window;
	std::array<int64_t, 2> padAfter{};
	/// N x C x H x W.
	Dims source;
	Dims result;
	/// With as many axes as the node's input.
	Dims dims;

	/// How many taps of each window along an axis fall from @p first to before @p end.
	Reals tapsWithin(Store &store, size_t axis, int64_t first, int64_t end) const
	{
		store.reserve(result[2 + axis]);

		Reals counts(result[2 + axis]);
		int64_t start = -window.padBefore[axis];
		const auto tapsBefore = [&](int64_t place) {
			return std::min<int64_t>(divideUp(std::max<int64_t>(place - start, 0),
							  window.dilation[axis]),
						 window.kernel[axis]);
		};

		for (double &count : counts) {
			count = static_cast<double>(tapsBefore(end) - tapsBefore(first));
			if (count == 0)
				refuse("a window holds nothing but padding");
			start += window.stride[axis];
		}
		return counts;
	}

	bool coversAll() const
	{
		return window.kernel == std::array{ source[2], source[3] } &&
		       window.dilation == Window().dilation &&
		       window.padBefore == Window().padBefore && padAfter == Window().padBefore;
	}
};

Dims perAxis(const Node &n, const char *name, size_t count, int64_t least)
{
	Dims values = bounded(n.integers(name, Dims(count, least)), least, name);

	if (values.size() != count)
		invalid("it has {} {}, and needs {}", values.size(), name, count);
	return values;
}

Sliding slide(Node &n, const Dims &kernel, int64_t channels)
{
	enum {
		Explicit,
		Valid,
		SameUpper,
		SameLower
	};
	const Dims &in = n.input(0).dims;
	const size_t count = kernel.size();

	if (!count || in.size() != count + 2)
		invalid("a kernel of {} doesn't fit an input of {}", toString(kernel),
			toString(in));

	const size_t padding =
		n.choice("auto_pad", { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER" });
	const bool ceil = n.integer("ceil_mode", 0);
	const Dims strides = perAxis(n, "strides", count, 1);
	const Dims dilations = perAxis(n, "dilations", count, 1);
	Dims pads = perAxis(n, "pads", 2 * count, 0);
	Dims dims = { in[0], channels };

	if (padding != Explicit && pads != Dims(2 * count))
		invalid("it has both auto_pad and pads");
	countOf(bounded(kernel, 1, "kernel"));
	for (size_t i = 0; i < count; i++) {
		const int64_t size = in[2 + i];
		const int64_t extent = (kernel[i] - 1) * dilations[i] + 1;

		if (padding >= SameUpper) {
			const int64_t places = divideUp(size, strides[i]);
			const int64_t total =
				std::max<int64_t>((places - 1) * strides[i] + extent - size, 0);

			pads[i] = (total + (padding == SameLower)) / 2;
			pads[count + i] = total - pads[i];
		}

		const int64_t room =
			size + pads[i] + pads[count + i] - extent + (ceil ? strides[i] - 1 : 0);
		if (room < 0)
			invalid("a window of {} is larger than axis {} of {} with its padding",
				extent, 2 + i, toString(in));

		// Rounding up adds no window that would start after the source.
		const int64_t steps = room / strides[i];
		dims.push_back(steps + !(ceil && steps * strides[i] >= size + pads[i]));
	}
	n.expected = dims;
	if (count > 2)
		refuse("it has {} spatial axes, and the engine has 2", count);
	if (!n.input(0).count())
		refuse("its input is empty");

	Sliding sliding = { {}, {}, { in[0], in[1], 1, 1 }, { in[0], channels, 1, 1 }, dims };
	for (size_t i = 0, axis = 2 - count; i < count; i++, axis++) {
		sliding.window.kernel[axis] = kernel[i];
		sliding.window.stride[axis] = strides[i];
		sliding.window.dilation[axis] = kernel[i] > 1 ? dilations[i] : 1;
		sliding.window.padBefore[axis] = bounded(pads, 0, "pads")[i];
		sliding.padAfter[axis] = pads[count + i];
		sliding.source[2 + axis] = in[2 + i];
		sliding.result[2 + axis] = dims[2 + i];
	}
	return sliding;
}

Value convolve(Node &n)
{
	Builder &b = n.b;
	const Value &x = n.real(0, 3);
	const Value &weights = n.real(1, 3);
	const Dims kernel(weights.dims.begin() + 2, weights.dims.end());
	const int64_t outputs = weights.dims[0];
	const int64_t groups = bounded({ n.integer("group", 1) }, 1, "group")[0];

	if (n.integers("kernel_shape", kernel) != kernel)
		invalid("its kernel_shape is not that of its weights, {}", toString(weights.dims));
	if (weights.dims[1] * groups != x.dims[1] || outputs % groups)
		invalid("weights of {} in {} groups don't fit an input of {}",
			toString(weights.dims), groups, toString(x.dims));

	const Sliding sliding = slide(n, kernel, outputs);
	n.constant(1, "weights");

	const Value matrix =
		b.reshape(weights, { outputs, productOf(weights.dims, 1, weights.rank()) });
	Value y = b.add(layer::Convolve{ sliding.window, groups, b.weightsOf(matrix) },
			{ b.reshape(x, sliding.source) }, sliding.result);
	if (n.has(2))
		y = b.plus(y, b.reshape(n.real(2), { outputs, 1, 1 }));
	return b.reshape(y, sliding.dims);
}

Sliding slidePool(Node &n)
{
	if (n.input(0).rank() < 3)
		invalid("its input needs 3 axes or more");
	return slide(n, n.integers("kernel_shape", {}), n.input(0).dims[1]);
}

Value maxPool(Node &n)
{
	Builder &b = n.b;
	const Sliding sliding = slidePool(n);
	const Value x = b.reshape(n.input(0), sliding.source);

	if (n.wants(1))
		refuse("the engine doesn't give the indices of the maxima");
	for (size_t axis = 0; axis < 2; axis++)
		sliding.tapsWithin(b.store, axis, 0, x.dims[2 + axis]);
	return b.reshape(sliding.coversAll()
				 ? b.reduce(layer::Reduce::Maximum, x, { 2, 3 })
				 : b.add(layer::MaxPool{ sliding.window }, { x }, sliding.result),
			 sliding.dims);
}

Value averagePool(Node &n)
{
	Builder &b = n.b;
	const Sliding sliding = slidePool(n);
	const Window &window = sliding.window;
	const Value x = b.reshape(n.real(0), sliding.source);
	const bool padding = n.integer("count_include_pad", 0);

	if (sliding.coversAll())
		return b.reshape(b.reduce(layer::Reduce::Mean, x, { 2, 3 }), sliding.dims);

	const int64_t taps = window.kernel[0] * window.kernel[1];
	const Value weights = b.filled({ x.dims[1], taps }, 1 / static_cast<double>(taps));
	const Value means = b.add(layer::Convolve{ window, x.dims[1], b.weightsOf(weights) }, { x },
				  sliding.result);
	// Windows at the edges have fewer taps that count.
	const auto correction = [&](size_t axis) {
		Reals factors = sliding.tapsWithin(
			b.store, axis, padding ? -window.padBefore[axis] : 0,
			x.dims[2 + axis] + (padding ? sliding.padAfter[axis] : 0));

		for (double &factor : factors)
			factor = static_cast<double>(window.kernel[axis]) / factor;
		return Value(b.store.shrink(
			b.store.make(DataType::Float32,
				     replaced({ 1, 1 }, axis, std::ssize(factors)), factors)));
	};

	return b.reshape(b.times(means, b.times(correction(0), correction(1))), sliding.dims);
}

template <layer::Reduce::Kind kind>
Value globalPool(Node &n)
{
	const Value &x = n.real(0, 2);

	return n.b.reduce(kind, x, sequence(2, x.rank()));
}

// The storage order is that of MaxPool's indices, which are refused.
constexpr Operator windowRows[] = {
	{ "AveragePool", 1,
	  "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", averagePool,
	  "One or two spatial axes, with any window, padding and rounding." },
	{ "Conv", 3, "auto_pad dilations group kernel_shape pads strides", convolve,
	  "One or two spatial axes and constant weights, with any groups, strides, dilation and "
	  "padding." },
	{ "GlobalAveragePool", 1, "", globalPool<layer::Reduce::Mean>, "Any spatial axes." },
	{ "GlobalMaxPool", 1, "", globalPool<layer::Reduce::Maximum>, "Any spatial axes." },
	{ "MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
	  maxPool, "As AveragePool, without the indices." },
};

} // namespace

std::span<const Operator> windowOperators()
{
	return windowRows;
}

} // namespace ane::compiler::front
