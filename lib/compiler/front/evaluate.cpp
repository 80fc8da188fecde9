// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Every operator is lowered to layers, so evaluating layers folds them all.
#include "evaluate.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ane::compiler::front
{

namespace
{

using layer::Operation;

double apply(const Activation &activation, double x)
{
	const auto clip = [](double value, double low, double high) {
		return std::min(std::max(value, low), high);
	};

	switch (activation.kind) {
	case Activation::None:
		break;
	case Activation::Relu:
		return std::max(x, 0.0);
	case Activation::Clip:
		return clip(x, activation.alpha, activation.beta);
	case Activation::LeakyRelu:
		return x < 0 ? activation.alpha * x : x;
	case Activation::Sigmoid:
		return 1 / (1 + std::exp(-x));
	case Activation::Tanh:
		return std::tanh(x);
	case Activation::HardSigmoid:
		return clip(activation.alpha * x + activation.beta, 0, 1);
	case Activation::HardSwish:
		return x * clip(x / 6 + 0.5, 0, 1);
	case Activation::Silu:
		return x / (1 + std::exp(-x));
	case Activation::Gelu:
		return x / 2 * std::erfc(-x / std::numbers::sqrt2);
	case Activation::GeluTanh:
		return x / 2 *
		       (1 +
			std::tanh(std::sqrt(2 / std::numbers::pi) * x * (1 + 0.044715 * x * x)));
	case Activation::Erf:
		return std::erf(x);
	case Activation::Exp:
		return std::exp(x);
	case Activation::Sqrt:
		return std::sqrt(x);
	case Activation::ReciprocalSqrt:
		return 1 / std::sqrt(x);
	case Activation::Reciprocal:
		return 1 / x;
	}
	return x;
}

/// @p Wrapping is the type in which a sum or a product can't overflow.
template <typename Wrapping, typename T>
std::vector<T> combine(const layer::Binary &binary, std::vector<T> a, const std::vector<T> &b)
{
	for (size_t i = 0; i < a.size(); i++) {
		const auto x = static_cast<Wrapping>(a[i]);
		const auto y = static_cast<Wrapping>(b[i]);

		switch (binary.operation) {
		case Operation::Add:
			a[i] = static_cast<T>(x + y);
			break;
		case Operation::Subtract:
			a[i] = static_cast<T>(x - y);
			break;
		case Operation::Multiply:
			a[i] = static_cast<T>(x * y);
			break;
		case Operation::Maximum:
			a[i] = std::isnan(b[i]) ? b[i] : std::max(a[i], b[i]);
			break;
		case Operation::Minimum:
			a[i] = std::isnan(b[i]) ? b[i] : std::min(a[i], b[i]);
			break;
		}
		if (binary.relu)
			a[i] = std::max<T>(a[i], 0);
	}
	return a;
}

struct Evaluator {
	Store &store;
	const std::vector<Array> &sources;
	const Dims &dims;
	const Array &x = sources[0];

	Array result(const Reals &values) const
	{
		const bool wide = std::ranges::any_of(sources, [](const Array &source) {
			return source.type == DataType::Float64 || !isFloat(source.type);
		});

		return store.make(wide ? DataType::Float64 : DataType::Float32, dims, values);
	}

	Reals zeros() const
	{
		store.reserve(countOf(dims));
		return Reals(countOf(dims));
	}

	template <typename Work>
	Array alongRows(Work work) const
	{
		Reals values = store.reals(x);

		for (size_t first = 0; first < values.size(); first += dims.back())
			work(std::span(values).subspan(first, dims.back()));
		return result(values);
	}

	/// Gives @p work the place in the kernel and in the source's plane of each tap that the
	/// result at @p place has inside the source.
	template <typename Work>
	void forEachTap(const Window &window, int64_t place, Work work) const
	{
		const int64_t top = place / dims[3] * window.stride[0] - window.padBefore[0];
		const int64_t left = place % dims[3] * window.stride[1] - window.padBefore[1];

		for (int64_t tap = 0; tap < window.kernel[0] * window.kernel[1]; tap++) {
			const int64_t row = top + tap / window.kernel[1] * window.dilation[0];
			const int64_t column = left + tap % window.kernel[1] * window.dilation[1];

			if (row >= 0 && row < x.dims[2] && column >= 0 && column < x.dims[3])
				work(tap, row * x.dims[3] + column);
		}
	}

	static double biasOf(const Weights &weights, int64_t row)
	{
		return weights.biases.empty() ? 0 : weights.biases[row];
	}

	Array operator()(const layer::Reshape &) const { return store.reshape(x, dims); }
	Array operator()(const layer::Transpose &op) const { return x.transposed(op.order); }
	Array operator()(const layer::Expand &) const { return x.expanded(dims); }

	Array operator()(const layer::Concat &op) const
	{
		std::vector<Array> parts = sources;
		DataType type = x.type;

		for (const Array &part : parts)
			if (part.type != type)
				type = sizeOf(part.type) > 4 || sizeOf(type) > 4
					       ? DataType::Float64
					       : DataType::Float32;
		for (Array &part : parts)
			part = store.convert(part, type);
		return store.concat(parts, op.axis, dims);
	}

	Array operator()(const layer::Slice &op) const
	{
		Array part = x;

		for (size_t axis = 0; axis < dims.size(); axis++)
			part = part.sliced(axis, op.starts[axis], dims[axis], op.steps[axis]);
		return part;
	}

	Array operator()(const layer::Convolve &op) const
	{
		const Reals in = store.reals(x);
		const int64_t taps = op.window.kernel[0] * op.window.kernel[1];
		const int64_t channels = x.dims[1] / op.groups;
		const int64_t plane = x.dims[2] * x.dims[3];
		std::vector<float> weights(op.weights.columns);
		Reals out = zeros();
		auto next = out.begin();

		for (int64_t map = 0; map < dims[0] * dims[1]; map++) {
			const int64_t row = map % dims[1];
			const int64_t first = map / (dims[1] / op.groups) * channels * plane;

			op.weights.read(row, weights);
			for (int64_t place = 0; place < dims[2] * dims[3]; place++) {
				double sum = biasOf(op.weights, row);

				forEachTap(op.window, place, [&](int64_t tap, int64_t at) {
					for (int64_t c = 0; c < channels; c++)
						sum += weights[c * taps + tap] *
						       in[first + c * plane + at];
				});
				*next++ = apply(op.activation, sum);
			}
		}
		return result(out);
	}

	Array operator()(const layer::Linear &op) const
	{
		const Reals in = store.reals(x);
		const int64_t count = productOf(dims, 0, dims.size() - 1);
		std::vector<float> weights(op.weights.columns);
		Reals out = zeros();

		for (int64_t row = 0; row < dims.back(); row++) {
			op.weights.read(row, weights);
			for (int64_t i = 0; i < count; i++)
				out[i * dims.back() + row] =
					apply(op.activation,
					      std::inner_product(weights.begin(), weights.end(),
								 in.begin() + i * weights.size(),
								 biasOf(op.weights, row)));
		}
		return result(out);
	}

	Array operator()(const layer::Product &op) const
	{
		const int64_t height = dims[dims.size() - 2];
		const int64_t width = dims.back();
		const int64_t depth = x.dims.back();
		const Reals a = store.reals(x.expanded(joined(leading(dims, 1), { depth })));
		const Reals b = store.reals(
			sources[1].expanded(joined(leading(dims, 2), { depth, width })));
		Reals out = zeros();

		for (int64_t i = 0; i < std::ssize(a); i++) {
			const int64_t row = i / depth;
			const double *from = &b[(row / height * depth + i % depth) * width];

			for (int64_t column = 0; column < width; column++)
				out[row * width + column] += op.scale * a[i] * from[column];
		}
		return result(out);
	}

	Array operator()(const layer::Attention &op) const
	{
		const size_t rank = dims.size();
		const Dims square = joined(leading(dims, 1), { sources[1].dims[rank - 2] });
		Dims order = sequence(0, rank);

		std::swap(order[rank - 2], order[rank - 1]);

		Array scores = evaluate(store, layer::Product{ op.scale },
					{ x, sources[1].transposed(order) }, square);
		if (sources.size() > 3)
			scores = evaluate(store, layer::Binary{ Operation::Add },
					  { scores, sources[3] }, square);
		return evaluate(
			store, layer::Product{},
			{ evaluate(store, layer::Softmax{}, { scores }, square), sources[2] },
			dims);
	}

	Array operator()(const layer::MaxPool &op) const
	{
		const Reals in = store.reals(x);
		const int64_t places = dims[2] * dims[3];
		Reals out = zeros();

		store.spend(std::ssize(out) *
			    countOf({ op.window.kernel[0], op.window.kernel[1] }));
		for (int64_t i = 0; i < std::ssize(out); i++) {
			out[i] = -HUGE_VAL;
			forEachTap(op.window, i % places, [&](int64_t, int64_t at) {
				out[i] = std::max(out[i],
						  in[i / places * x.dims[2] * x.dims[3] + at]);
			});
		}
		return result(out);
	}

	Array operator()(const layer::Upsample &op) const
	{
		const Reals in = store.reals(x);
		const double far = op.bilinear ? 0.25 : 0;
		const auto neighbour = [](int64_t place, int64_t size) {
			return std::clamp<int64_t>(place / 2 + (place % 2 ? 1 : -1), 0, size - 1);
		};
		Reals out = zeros();

		for (int64_t i = 0; i < std::ssize(out); i++) {
			const int64_t column = i % dims[3];
			const int64_t row = i / dims[3] % dims[2];
			const auto across = [&](int64_t y) {
				const double *line =
					&in[(i / dims[3] / dims[2] * x.dims[2] + y) * x.dims[3]];

				return std::lerp(line[column / 2],
						 line[neighbour(column, x.dims[3])], far);
			};

			out[i] = std::lerp(across(row / 2), across(neighbour(row, x.dims[2])), far);
		}
		return result(out);
	}

	Array operator()(const layer::Binary &op) const
	{
		const Array a = x.expanded(dims);
		const Array b = sources[1].expanded(dims);

		if (isFloat(a.type) || isFloat(b.type))
			return result(combine<double>(op, store.reals(a), store.reals(b)));
		return store.make(a.type, dims,
				  combine<uint64_t>(op, store.integers(a), store.integers(b)));
	}

	Array operator()(const layer::Absolute &) const
	{
		Reals values = store.reals(x);

		for (double &value : values)
			value = std::abs(value);
		return result(values);
	}

	Array operator()(const layer::Activate &op) const
	{
		Reals values = store.reals(x);

		for (double &value : values)
			value = apply(op.activation, value);
		return result(values);
	}

	Array operator()(const layer::Reduce &op) const
	{
		Dims kept;
		Dims reduced;

		for (size_t axis = 0; axis < dims.size(); axis++)
			(dims[axis] == 1 ? reduced : kept).push_back(axis);

		const Reals in = store.reals(x.transposed(joined(kept, reduced)));
		const int64_t length = countOf(picked(x.dims, reduced));
		Reals out = zeros();
		auto next = in.begin();

		for (double &value : out) {
			if (op.kind == layer::Reduce::Maximum)
				value = length ? *std::max_element(next, next + length) : -HUGE_VAL;
			else
				value = std::accumulate(next, next + length, 0.0);
			if (op.kind == layer::Reduce::Mean)
				value /= static_cast<double>(length);
			next += length;
		}
		return result(out);
	}

	Array operator()(const layer::Softmax &) const
	{
		return alongRows([](std::span<double> row) {
			const double largest = *std::max_element(row.begin(), row.end());
			double sum = 0;

			for (double &value : row)
				sum += value = std::exp(value - largest);
			for (double &value : row)
				value /= sum;
		});
	}

	Array operator()(const layer::Normalise &op) const
	{
		return alongRows([&](std::span<double> row) {
			const auto count = static_cast<double>(row.size());
			const double mean =
				op.centred ? std::accumulate(row.begin(), row.end(), 0.0) / count
					   : 0;
			double squares = 0;

			for (const double value : row)
				squares += (value - mean) * (value - mean);
			for (double &value : row)
				value = (value - mean) / std::sqrt(squares / count + op.epsilon);
		});
	}
};

} // namespace

int64_t multiplyAddsOf(const Op &op, const Dims &source, const Dims &result)
{
	if (const auto *convolve = std::get_if<layer::Convolve>(&op))
		return countOf(result) * convolve->weights.columns;
	if (std::holds_alternative<layer::Linear>(op) || std::holds_alternative<layer::Product>(op))
		return countOf(result) * source.back();
	return 0;
}

Array evaluate(Store &store, const Op &op, const std::vector<Array> &sources, const Dims &dims)
{
	if (!countOf(dims))
		return { sources[0].type, dims, denseStrides(dims), nullptr, nullptr };
	store.spend(multiplyAddsOf(op, sources[0].dims, dims));
	return std::visit(Evaluator{ store, sources, dims }, op);
}

} // namespace ane::compiler::front
