// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/text.h>
#include <ane/verify.h>

#include "failed_forms.h"
#include "model_data.h"
#include "model_jobs.h"
#include "placement.h"
#include "support.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace ane
{
namespace
{

using Halves = std::vector<Half>;

std::vector<Halves> convertInputs(const Model &model, std::span<const DenseArray> inputs)
{
	std::vector<Halves> all;

	if (inputs.size() != model.inputs().size())
		fail(EINVAL, "{}: takes {} inputs, but {} were given", model.name(),
		     model.inputs().size(), inputs.size());
	for (size_t i = 0; i < inputs.size(); i++) {
		const ModelTensor &tensor = model.inputs()[i];
		Halves &halves = all.emplace_back(elementsOf(tensor.dims));

		withContext(fmt::format("{}: input '{}'", model.name(), printable(tensor.name)),
			    [&] { toHalves(tensor, inputs[i].type, inputs[i].bytes, halves); });
	}
	return all;
}

/// These two are for jobs that nothing else uses, and that are only run().
void writeInputs(const ModelJobs &jobs, const ModelParts &parts, std::span<const Halves> inputs)
{
	for (size_t i = 0; i < inputs.size(); i++) {
		const Placement &placement = parts.inputs[i].placement;

		scatter(placement, inputs[i], jobs.buffer(placement.buffer).uncheckedBytes());
	}
}

Halves resultOf(const ModelJobs &jobs, const ModelParts::Layer &layer)
{
	Halves values(elementsOf(layer.about.dims));

	gather(layer.result, jobs.buffer(layer.result.buffer).uncheckedBytes(), values);
	return values;
}

bool sameBits(std::span<const Half> one, std::span<const Half> other)
{
	return one.empty() || !std::memcmp(one.data(), other.data(), one.size_bytes());
}

/// Calls @p afterLayer as each layer ends, with the jobs whose buffers then hold its result.
void simulate(const Model &model, std::span<const Halves> inputs, const Progress &progress,
	      const std::function<void(const ModelJobs &, size_t layer)> &afterLayer)
{
	const ModelParts &parts = partsOf(model);
	const auto total = static_cast<double>(model.work().tasks);
	std::optional<ModelJobs> jobs;
	size_t next = 0;
	uint64_t start = 0;

	const auto reach = [&](uint64_t tasks) {
		while (next < parts.layers.size() &&
		       start + parts.layers[next].about.work.tasks <= tasks) {
			start += parts.layers[next].about.work.tasks;
			afterLayer(*jobs, next++);
		}
		if (progress)
			progress(static_cast<double>(tasks) / total);
	};

	jobs.emplace(Device::simulate(), parts,
		     [&](uint64_t task, std::string_view) { reach(task + 1); });
	writeInputs(*jobs, parts, inputs);
	reach(0);
	jobs->run({});
}

/// What the simulator made of a layer.
struct Expected {
	Halves values;
	/// The first layer that has put something else in their place by its end.
	size_t lostAt = SIZE_MAX;
};

std::vector<Expected> expectations(const Model &model, std::span<const Halves> inputs,
				   const Progress &progress)
{
	const std::vector<ModelParts::Layer> &layers = partsOf(model).layers;
	std::vector<Expected> expected;
	std::vector<size_t> intact;

	simulate(model, inputs, progress, [&](const ModelJobs &jobs, size_t layer) {
		std::erase_if(intact, [&](size_t old) {
			if (sameBits(resultOf(jobs, layers[old]), expected[old].values))
				return false;
			expected[old].lostAt = layer;
			return true;
		});
		expected.push_back({ resultOf(jobs, layers[layer]) });
		intact.push_back(layer);
	});
	return expected;
}

Mismatch compare(size_t layer, std::span<const Half> onEngine, std::span<const Half> simulated)
{
	Mismatch found{ layer };
	double differences = 0;
	double values = 0;

	for (size_t i = 0; i < simulated.size(); i++) {
		const double wanted = simulated[i].toFloat();
		const double difference = onEngine[i].toFloat() - wanted;

		values += std::isfinite(wanted) ? wanted * wanted : 0;
		if (onEngine[i] == simulated[i])
			continue;
		if (!found.count++)
			found = { layer, {}, 1, i, onEngine[i], simulated[i] };
		differences += std::isnan(difference) ? INFINITY : difference * difference;
	}
	found.error = differences == 0 ? 0 : std::sqrt(differences / values);
	return found;
}

class Search
{
public:
	Search(const Device &device, const Model &model, std::span<const Halves> inputs,
	       std::span<const Expected> expected, const VerifyOptions &options)
		: device_(device), parts_(partsOf(model)), inputs_(inputs), expected_(expected),
		  options_(options)
	{
	}

	/// A wrong result stays in memory until the layers that need it have made theirs from it.
	/// So once a prefix leaves something wrong, each longer one does, unless it does no harm.
	std::optional<Mismatch> first() const
	{
		size_t good = 0;
		std::optional<Mismatch> found = probe(expected_.size() - 1);

		while (found && good < found->layer) {
			const size_t middle = good + (found->layer - good) / 2;

			if (std::optional<Mismatch> earlier = probe(middle))
				found = std::move(earlier);
			else
				good = middle + 1;
		}
		return found;
	}

private:
	/// Runs the layers up to @p last. Whatever is wrong then, the prefix that ends with the
	/// layer of the answer is wrong too.
	std::optional<Mismatch> probe(size_t last) const
	{
		std::optional<Mismatch> found = earliestAfter(last);

		if (!found || found->layer == last)
			return found;

		// A later layer may have written over a result that was right.
		if (std::optional<Mismatch> own = earliestAfter(found->layer))
			return own;
		found->overwritten = found->layer;
		found->layer = last;
		return found;
	}

	/// Only one prefix is loaded at a time, and it has only the programs that it runs.
	std::optional<Mismatch> earliestAfter(size_t last) const
	{
		const ModelParts prefix = prefixOf(parts_, last);
		if (prefix.runs.empty())
			return {};

		ModelJobs jobs(device_, prefix);
		writeInputs(jobs, prefix, inputs_);
		try {
			jobs.run({ .timeout = options_.timeout });
		} catch (const Error &error) {
			if ((error.code() != ETIMEDOUT && error.code() != EIO) ||
			    device_.state().wedged)
				throw;
			return Mismatch{ last, error };
		}

		for (size_t layer = 0; layer <= last; layer++) {
			if (expected_[layer].lostAt <= last)
				continue;

			const Mismatch found = compare(layer, resultOf(jobs, prefix.layers[layer]),
						       expected_[layer].values);
			if (options_.tolerance > 0 ? found.error > options_.tolerance : found.count)
				return found;
		}
		return {};
	}

	const Device &device_;
	const ModelParts &parts_;
	std::span<const Halves> inputs_;
	std::span<const Expected> expected_;
	const VerifyOptions &options_;
};

} // namespace

std::vector<DenseArray> seededInputs(const Model &model, uint32_t seed)
{
	// The standard fixes this generator's numbers, and not those of its distributions.
	std::mt19937 random(seed);
	std::vector<DenseArray> inputs;

	for (const ModelTensor &tensor : model.inputs()) {
		const bool bytes = sizeOf(tensor.type) == 1;
		const DataType type = bytes ? tensor.type : DataType::Float16;
		std::vector<std::byte> values(elementsOf(tensor.dims) * sizeOf(type));

		for (size_t i = 0; i < values.size(); i += sizeOf(type)) {
			const auto bits = static_cast<uint32_t>(random());
			const Half half = Half::from(bits * 0x1p-31 - 1);

			std::memcpy(&values[i], bytes ? static_cast<const void *>(&bits) : &half,
				    sizeOf(type));
		}
		inputs.push_back({ type, tensor.dims, std::move(values) });
	}
	return inputs;
}

void trace(const Model &model, std::span<const DenseArray> inputs, const LayerVisitor &visit,
	   const Progress &progress)
{
	simulate(model, convertInputs(model, inputs), progress,
		 [&](const ModelJobs &jobs, size_t layer) {
			 visit(layer, resultOf(jobs, partsOf(model).layers[layer]));
		 });
}

std::optional<Mismatch> verify(const Device &device, const Model &model,
			       std::span<const DenseArray> inputs, const VerifyOptions &options)
{
	return verify(device, model, model, inputs, options);
}

std::optional<Mismatch> verify(const Device &device, const Model &model, const Model &simulated,
			       std::span<const DenseArray> inputs, const VerifyOptions &options)
{
	if (device.info().generation)
		model.requireGeneration(*device.info().generation);
	refuseFailedForms(model, device.info());
	if (model.inputs() != simulated.inputs() ||
	    !std::ranges::equal(model.layers(), simulated.layers(), {}, &ModelLayer::dims,
				&ModelLayer::dims))
		fail(EINVAL, "{} and {} have different inputs or layers", model.name(),
		     simulated.name());

	const std::vector<Halves> halves = convertInputs(model, inputs);
	const std::vector<Expected> expected = expectations(simulated, halves, options.progress);
	return Search(device, model, halves, expected, options).first();
}

} // namespace ane
