// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "stages.h"

#include <cmath>

namespace ane::datapath
{

using enum Field;

namespace
{

/// Values go through each step this many at a time, in double precision.
constexpr size_t batchSize = 256;

class Elementwise
{
public:
	explicit Elementwise(const Task &task)
		: operation_(task.get(PeOp)),
		  firstScale_(valueOf(task.get(PreScale)) * (task.get(Negate1) ? -1.0 : 1.0)),
		  secondScale_(task.get(Negate2) ? -1 : 1), bias_(valueOf(task.get(Bias))),
		  scale_(valueOf(task.get(Scale))), absolute_(task.get(Cond) == condAbsolute)
	{
	}

	/// With no @p second, it counts as zeros.
	std::span<const double> combine(std::span<const Half> first, const Half *second)
	{
		load(first, firstScale_, a_.data());
		if (second)
			load({ second, first.size() }, secondScale_, b_.data());
		else
			std::fill_n(b_.begin(), first.size(), 0);

		switch (operation_) {
		case OpAdd:
			return apply(first.size(), [](double a, double b) { return a + b; });
		case OpMultiply:
			return apply(first.size(), [](double a, double b) { return a * b; });
		case OpMaximum:
			return apply(first.size(),
				     [](double a, double b) { return a > b ? a : b; });
		case OpMinimum:
			return apply(first.size(),
				     [](double a, double b) { return a < b ? a : b; });
		default:
			return apply(first.size(),
				     [](double a, double b) { return (a + b) * (a + b); });
		}
	}

	std::span<const double> offsetAndGain(std::span<const Half> first,
					      std::span<const Half> pair)
	{
		load(first, firstScale_, a_.data());
		std::fill_n(b_.begin(), first.size(), valueOf(pair[0]) * secondScale_);
		return apply(first.size(), [gain = valueOf(pair[1])](double a, double b) {
			return (a + b) * gain;
		});
	}

private:
	static void load(std::span<const Half> from, double scale, double *to)
	{
		for (size_t i = 0; i < from.size(); i++)
			to[i] = valueOf(from[i]) * scale;
	}

	template <typename Operation>
	std::span<const double> apply(size_t count, Operation operation)
	{
		for (size_t i = 0; i < count; i++)
			a_[i] = (operation(a_[i], b_[i]) + bias_) * scale_;
		for (size_t i = 0; absolute_ && i < count; i++)
			a_[i] = std::abs(a_[i]);
		return { a_.data(), count };
	}

	uint32_t operation_;
	double firstScale_;
	double secondScale_;
	double bias_;
	double scale_;
	bool absolute_;
	std::array<double, batchSize> a_{};
	std::array<double, batchSize> b_{};
};

void store(std::span<const double> values, Half *to)
{
	for (size_t i = 0; i < values.size(); i++)
		to[i] = roundToHalf(values[i]);
}

double reduce(uint32_t reduction, double total, std::span<const double> values)
{
	for (const double value : values)
		total = reduction == ReduceSum       ? total + value
			: reduction == ReduceMaximum ? std::max(total, value)
						     : std::min(total, value);
	return total;
}

Half finishReduction(const Task &task, double total)
{
	auto scale = std::bit_cast<float>(task.get(FinalScale));

	if (!std::isfinite(scale))
		scale = scale < 0 ? -infinityValue : infinityValue;

	const double value = total * scale + valueOf(task.get(FinalBias));
	if (task.get(Finish) == FinishNone)
		return roundToHalf(value);
	if (value == 0)
		return roundToHalf(infinityValue);
	if (task.get(Finish) == FinishReciprocal)
		return roundToHalf(1 / value);
	return value < 0 ? Half{} : roundToHalf(1 / std::sqrt(value));
}

/// Calls @p visit with the position and the values of each batch.
template <typename Visit>
void forEachBatch(std::span<const Half> values, Visit &&visit)
{
	for (size_t at = 0; at < values.size(); at += batchSize)
		visit(at, values.subspan(at, std::min(batchSize, values.size() - at)));
}

} // namespace

void runPlanar(const Task &task, const Tensor &first, const Tensor *second, Tensor &result)
{
	using Batch = std::span<const Half>;
	const size_t planes = size_t{ first.shape().n } * first.shape().c;
	Elementwise unit(task);

	if (task.get(TaskType) == KindGain) {
		for (size_t plane = 0; plane < planes; plane++)
			forEachBatch(first.plane(plane), [&](size_t at, Batch batch) {
				store(unit.offsetAndGain(batch, second->plane(plane)),
				      &result.plane(plane)[at]);
			});
	} else if (!geometry::reduces(task)) {
		forEachBatch(first.values(), [&](size_t at, Batch batch) {
			store(unit.combine(batch, second ? &second->values()[at] : nullptr),
			      &result.values()[at]);
		});
	} else {
		const uint32_t reduction = task.get(Reduce);
		const double start = reduction == ReduceSum       ? 0
				     : reduction == ReduceMaximum ? -HUGE_VAL
								  : HUGE_VAL;

		for (size_t plane = 0; plane < planes; plane++) {
			double total = start;

			forEachBatch(first.plane(plane), [&](size_t at, Batch batch) {
				total = reduce(
					reduction, total,
					unit.combine(batch,
						     second ? &second->plane(plane)[at] : nullptr));
			});
			result.values()[plane] = finishReduction(task, total);
		}
	}
}

} // namespace ane::datapath
