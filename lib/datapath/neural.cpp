// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "stages.h"

namespace ane::datapath
{

using enum Field;

namespace
{

constexpr size_t halfCount = 0x10000;

/// What follows the accumulator.
class OutputStage
{
public:
	OutputStage(const Task &task, const Coefficients &coefficients)
		: coefficients_(coefficients), scale_(valueOf(task.get(PostScale))),
		  relu_(task.get(Nonlinear) == ActivationRelu)
	{
		// On H13 a channel's own bias takes the place of AccBias.
		const bool replaced = task.generation() == Generation::H13 && task.get(BiasMode);

		if (task.get(OpMode) != ModeBypass && !replaced)
			bias_ = valueOf(task.get(AccBias));
	}

	Half operator()(double value, size_t channel) const
	{
		const Half scaled = roundToHalf((value + bias_) * scale_);

		if (!coefficients_.tables.empty())
			return coefficients_.tables[coefficients_.tableOfChannel[channel]](scaled);
		return relu_ && scaled.bits & 0x8000 ? Half{} : scaled;
	}

private:
	const Coefficients &coefficients_;
	double bias_ = 0;
	double scale_;
	bool relu_;
};

void mapValues(const OutputStage &finish, bool sameForAllChannels, const Tensor &source,
	       Tensor &result)
{
	const Shape &shape = source.shape();

	if (sameForAllChannels && shape.elements() > halfCount) {
		std::vector<Half> answers(halfCount);

		for (uint32_t bits = 0; bits < halfCount; bits++)
			answers[bits] = finish(valueOf(bits), 0);
		std::ranges::transform(source.values(), result.values().begin(),
				       [&](Half x) { return answers[x.bits]; });
		return;
	}
	for (size_t plane = 0; plane < size_t{ shape.n } * shape.c; plane++)
		std::ranges::transform(source.plane(plane), result.plane(plane).begin(),
				       [&](Half x) { return finish(valueOf(x), plane % shape.c); });
}

/// Copies out the inputs under the kernel, in the order of the weights.
class Window
{
public:
	Window(const Task &task, const Tensor &source)
		: source_(source), depth_(task.get(task.get(Unicast) ? UnicastCin : Cin)),
		  height_(task.get(Kh)), width_(task.get(Kw)), strideY_(task.get(Sy)),
		  strideX_(task.get(Sx)), padY_(task.get(Py)), padX_(task.get(Px)),
		  outputWidth_(task.get(Wout))
	{
	}

	size_t depth() const { return depth_; }

	void gather(size_t firstPlane, size_t pixel, float *to) const
	{
		const Shape &shape = source_.shape();
		// Positions in the padding wrap around to large values.
		const size_t top = pixel / outputWidth_ * strideY_ - padY_;
		const size_t left = pixel % outputWidth_ * strideX_ - padX_;

		for (size_t i = 0; i < depth_; i++) {
			const std::span plane = source_.plane(firstPlane + i);

			for (size_t y = top; y != top + height_; y++)
				for (size_t x = left; x != left + width_; x++)
					*to++ = y < shape.h && x < shape.w
							? valueOf(plane[y * shape.w + x])
							: 0;
		}
	}

private:
	const Tensor &source_;
	size_t depth_;
	size_t height_;
	size_t width_;
	size_t strideY_;
	size_t strideX_;
	size_t padY_;
	size_t padX_;
	size_t outputWidth_;
};

double accumulate(const float *inputs, std::span<const float> weights)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < weights.size(); i++)
		sum += accumulatorTerm(inputs[i], weights[i]);
	return accumulatorValue(sum);
}

void convolve(const Task &task, const Coefficients &coefficients, const OutputStage &finish,
	      const Tensor &source, Tensor &result)
{
	// Windows for this many values are gathered once, and stay in cache for every channel.
	constexpr size_t cachedValues = 0x8000;
	const Shape &shape = result.shape();
	const size_t taps = coefficients.taps;
	const size_t pixels = size_t{ shape.h } * shape.w;
	const size_t batch = std::clamp<size_t>(cachedValues / taps, 1, pixels);
	const bool unicast = task.get(Unicast);
	const Window window(task, source);
	std::vector<float> inputs(batch * taps);
	std::vector<float> weights(taps);

	for (size_t first = 0; first < pixels; first += batch) {
		const size_t count = std::min(batch, pixels - first);

		for (size_t plane = 0; plane < size_t{ shape.n } * shape.c; plane++) {
			const size_t channel = plane % shape.c;
			const size_t firstPlane =
				plane / shape.c * source.shape().c + channel * window.depth();
			const double bias = coefficients.biases.empty()
						    ? 0
						    : valueOf(coefficients.biases[plane]);
			const std::span out = result.plane(plane).subspan(first, count);

			for (size_t i = 0; (unicast || !channel) && i < count; i++)
				window.gather(firstPlane, first + i, &inputs[i * taps]);
			std::ranges::transform(
				std::span(coefficients.weights).subspan(plane * taps, taps),
				weights.begin(), [](Half w) { return valueOf(w); });
			for (size_t i = 0; i < count; i++)
				out[i] = finish(accumulate(&inputs[i * taps], weights) + bias,
						channel);
		}
	}
}

} // namespace

void runNeural(const Task &task, const Coefficients &coefficients, const Tensor &source,
	       Tensor &result)
{
	const OutputStage finish(task, coefficients);

	if (readsWeights(task))
		convolve(task, coefficients, finish, source, result);
	else
		mapValues(finish, coefficients.tables.size() <= 1, source, result);
}

} // namespace ane::datapath
