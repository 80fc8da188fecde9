// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "stages.h"

namespace ane::datapath
{

using enum Field;

namespace
{

void mapValues(const OutputStage &finish, const Tensor &source, Tensor &result, Workers &workers)
{
	constexpr uint64_t picoseconds = 400;
	const Kernels &loops = kernels();
	const size_t total = source.shape().elements();
	const size_t run = finish.isUniform() ? total : source.plane(0).size();
	const size_t batches = divideUp(run, batchSize);

	workers.share(total / run * batches, picoseconds * std::min(run, batchSize),
		      [&](size_t first, size_t end) {
			      Batch values;

			      for (size_t index = first; index < end; index++) {
				      const size_t within = index % batches * batchSize;
				      const size_t at = index / batches * run + within;
				      const size_t count = std::min(batchSize, run - within);

				      loops.widen(source.values().subspan(at, count),
						  values.data());
				      finish({ values.data(), count }, index / batches,
					     &result.values()[at]);
			      }
		      });
}

} // namespace

OutputStage::OutputStage(const Task &task, const Coefficients &coefficients)
	: scaling_{ .scale = valueOf(task.get(PostScale)),
		    .relu = task.get(Nonlinear) == ActivationRelu },
	  biases_(coefficients.biases), tables_(coefficients.tables)
{
	// On H13 a channel's own bias takes the place of AccBias.
	const bool replaced = task.generation() == Generation::H13 && task.get(BiasMode);

	if (task.get(OpMode) != ModeBypass && !replaced)
		scaling_.bias = valueOf(task.get(AccBias));
}

bool OutputStage::isUniform() const
{
	return biases_.empty() &&
	       std::ranges::adjacent_find(tables_, std::not_equal_to()) == tables_.end();
}

void OutputStage::operator()(std::span<const double> values, size_t plane, Half *to) const
{
	Scaling scaling = scaling_;

	if (!biases_.empty())
		scaling.channelBias = valueOf(biases_[plane]);
	kernels_.narrow(values, scaling, to);
	if (!tables_.empty())
		tables_[plane % tables_.size()]->apply({ to, values.size() });
}

bool runNeural(const Task &task, const Coefficients &coefficients, const Tensor &source,
	       Tensor &result, Workers &workers)
{
	const OutputStage finish(task, coefficients);

	if (geometry::readsWeights(task) || geometry::sumsChannels(task))
		return convolve(task, coefficients, finish, source, result, workers);
	if (task.get(OpMode) == modeMaximum)
		takeMaxima(task, finish, source, result, workers);
	else
		mapValues(finish, source, result, workers);
	return false;
}

} // namespace ane::datapath
