// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "stages.h"

#include <cmath>

namespace ane::datapath
{

using enum Field;

namespace
{

constexpr uint64_t picosecondsEach = 400;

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

/// Works along lines of the source: its planes where they differ in more than their values, and
/// otherwise all of it as one.
class Pass
{
public:
	Pass(const Task &task, const Tensor &first, const Tensor *second, Tensor &result)
		: task_(task), first_(first), second_(second), result_(result),
		  gains_(task.get(TaskType) == KindGain),
		  length_(gains_ || geometry::reduces(task) ? first.plane(0).size()
							    : first.shape().elements()),
		  how_{ .operation = task.get(PeOp),
			.firstScale =
				valueOf(task.get(PreScale)) * (task.get(Negate1) ? -1.0 : 1.0),
			.secondScale = task.get(Negate2) ? -1.0 : 1.0,
			.bias = valueOf(task.get(Bias)),
			.scale = valueOf(task.get(Scale)),
			.absolute = task.get(Cond) == condAbsolute },
		  rounding_{ .relu = task.get(PlanarRelu) != 0 }
	{
	}

	void run(Workers &workers) const
	{
		const size_t lines = first_.shape().elements() / length_;

		if (geometry::reduces(task_))
			workers.share(lines, picosecondsEach * length_,
				      [&](size_t first, size_t end) { reduce(first, end); });
		else
			workers.share(lines * divideUp(length_, batchSize),
				      picosecondsEach * std::min(length_, batchSize),
				      [&](size_t first, size_t end) { map(first, end); });
	}

private:
	std::span<const double> compute(size_t line, size_t within, Batch &a, Batch &b) const
	{
		const size_t at = line * length_ + within;
		const size_t count = std::min(batchSize, length_ - within);
		const bool paired = second_ && !gains_;
		Elementwise how = how_;
		double offset = 0;

		kernels_.widen(first_.values().subspan(at, count), a.data());
		if (paired)
			kernels_.widen(second_->values().subspan(at, count), b.data());
		if (gains_) {
			offset = valueOf(second_->plane(line)[0]);
			how.gain = valueOf(second_->plane(line)[1]);
		}
		kernels_.combine(how, { a.data(), count }, paired ? b.data() : nullptr, offset);
		return { a.data(), count };
	}

	void map(size_t first, size_t end) const
	{
		const size_t batches = divideUp(length_, batchSize);
		Batch a;
		Batch b;

		for (size_t index = first; index < end; index++) {
			const size_t line = index / batches;
			const size_t within = index % batches * batchSize;

			kernels_.narrow(compute(line, within, a, b), rounding_,
					&result_.values()[line * length_ + within]);
		}
	}

	void reduce(size_t first, size_t end) const
	{
		const uint32_t reduction = task_.get(Reduce);
		Batch a;
		Batch b;

		for (size_t line = first; line < end; line++) {
			double total = reduction == ReduceSum       ? 0
				       : reduction == ReduceMaximum ? -HUGE_VAL
								    : HUGE_VAL;

			for (size_t within = 0; within < length_; within += batchSize)
				total = kernels_.reduce(reduction, total,
							compute(line, within, a, b));
			result_.values()[line] = finishReduction(task_, total);
		}
	}

	const Kernels &kernels_ = kernels();
	const Task &task_;
	const Tensor &first_;
	const Tensor *second_;
	Tensor &result_;
	bool gains_;
	size_t length_;
	Elementwise how_;
	Scaling rounding_;
};

} // namespace

void runPlanar(const Task &task, const Tensor &first, const Tensor *second, Tensor &result,
	       Workers &workers)
{
	if (task.get(TaskType) == KindPooling)
		takeMaxima(task, OutputStage({ .relu = task.get(PlanarRelu) != 0 }), first, result,
			   workers);
	else
		Pass(task, first, second, result).run(workers);
}

} // namespace ane::datapath
