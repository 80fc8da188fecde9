// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The steps that run compiled models: each form, the timings and a network.
#include "samples.h"
#include "steps.h"

#include <common.h>
#include <json.h>
#include <latencies.h>

#include <ane/reference.h>
#include <ane/verify.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace anectl::bringup
{
namespace
{

/// How an M1 rounds is partly inferred, and a form must not be refused for its last bits. So each
/// value may be off by this share of itself and of the results' RMS, which is 4 to 8 units in the
/// last place.
constexpr double formTolerance = 0x1p-8;
/// The relative RMS error of any layer, where such differences have added up.
constexpr double networkTolerance = 0x1p-5;
constexpr unsigned timedRuns = 9;

/// Why the model can't be tried, if it can't.
std::optional<std::string> obstacleTo(const ane::Model &model, const Site &site)
{
	for (const ane::FailedForm &failed : site.avoided)
		for (const ane::ModelLayer &layer : model.layers())
			for (const ane::FormUse &use : layer.forms)
				if (failed.covers(use))
					return fmt::format("it needs the form '{}', which {} in {}",
							   failed.name, failed.what, failed.step);
	return {};
}

ane::Array outputOn(const ane::Device &device, const ane::Model &model)
{
	const std::vector<ane::DenseArray> inputs = ane::seededInputs(model);
	ane::LoadedModel loaded = device.load(model);

	for (size_t i = 0; i < inputs.size(); i++)
		loaded.input(i).write(inputs[i].type, inputs[i].bytes);
	loaded.run();

	std::vector<ane::Half> values = loaded.output(0).read<ane::Half>();
	return { { 1, 1, 1, static_cast<uint32_t>(values.size()) }, std::move(values) };
}

Result judge(const ane::Array &found, const ane::Array &simulated)
{
	const size_t count = simulated.values.size();
	double squares = 0;
	size_t differing = 0;

	for (size_t i = 0; i < count; i++) {
		const double value = simulated.values[i].toFloat();

		squares += value * value;
		differing += found.values[i] != simulated.values[i];
	}

	const double rms = std::sqrt(squares / static_cast<double>(count));
	const std::optional<std::string> wrong =
		ane::reference::compare(found, simulated, { formTolerance * rms, formTolerance });
	const std::string agreement =
		differing ? fmt::format("{} of {} values differ from the simulator's in their last "
					"bits",
					differing, count)
			  : fmt::format("all {} values equal the simulator's", count);

	return { wrong ? End::Wrong : End::Passed, wrong.value_or(agreement),
		 Json::object({ { "values", count }, { "differing_values", differing } }).dump() };
}

Result tryForm(const FormSample &sample, const Site &site)
{
	const ane::Model model = sample.compile();

	if (const std::optional<std::string> obstacle = obstacleTo(model, site))
		return { End::Skipped, *obstacle };

	const ane::Array simulated = outputOn(ane::Device::simulate(), model);
	try {
		return judge(outputOn(openEngine(), model), simulated);
	} catch (const ane::Error &error) {
		if (error.code() != EOVERFLOW)
			throw;
		return { End::Wrong, "it gives infinities or NaN, and the simulator does not" };
	}
}

struct Timing {
	Json facts;
	std::string text;
};

Timing timeModel(const ane::Device &device, const ane::Model &model)
{
	using Clock = std::chrono::steady_clock;
	const ane::Work work = model.work();
	const ane::Estimate estimate = ane::estimate(work);
	ane::LoadedModel loaded = device.load(model);
	std::vector<Latencies::Time> times(timedRuns);

	// The first run may have to power the engine on.
	loaded.run();
	const std::chrono::nanoseconds busy = device.state().busy;
	for (Latencies::Time &time : times) {
		const Clock::time_point start = Clock::now();

		loaded.run();
		time = Clock::now() - start;
	}

	const Latencies runs(times);
	return { Json::object({
			 { "model", model.name() },
			 { "tasks", work.tasks },
			 { "multiply_adds", work.multiplyAdds },
			 { "bytes", work.bytes },
			 { "runs", timedRuns },
			 { "least_ns", runs.percentile(0).count() },
			 { "median_ns", runs.percentile(50).count() },
			 { "engine_ns", (device.state().busy - busy).count() / timedRuns },
			 { "estimate_fast_ns", estimate.fast.count() },
			 { "estimate_slow_ns", estimate.slow.count() },
		 }),
		 fmt::format("{}: {}, against an estimate of {} to {}", model.name(),
			     timeText(runs.percentile(50)), timeText(estimate.fast),
			     timeText(estimate.slow)) };
}

Result takeTimings(const Site &site)
{
	const ane::Device device = openEngine();
	Json timings = Json::array();
	Result result{ End::Passed };

	for (const Sample &sample : timingSamples(generationOf(site.chip))) {
		const ane::Model model = sample.compile();

		if (!result.detail.empty())
			result.detail += '\n';
		if (const std::optional<std::string> obstacle = obstacleTo(model, site)) {
			result.end = End::Skipped;
			result.detail += sample.name + ": " + *obstacle;
			continue;
		}

		const Timing timing = timeModel(device, model);
		timings.push(timing.facts);
		result.detail += timing.text;
	}
	result.facts = Json::object({ { "timings", timings } }).dump();
	return result;
}

Result runNetwork(const Site &site)
{
	const ane::Model model = networkSample(generationOf(site.chip)).compile();

	if (const std::optional<std::string> obstacle = obstacleTo(model, site))
		return { End::Skipped, *obstacle };

	const ane::Device device = openEngine();
	const std::optional<ane::Mismatch> found =
		ane::verify(device, model, ane::seededInputs(model), { networkTolerance });
	if (found)
		return { found->failure ? End::Failed : End::Wrong,
			 fmt::format("the first to differ from the simulator is {}: {}",
				     describeLayer(model, found->layer),
				     found->failure ? found->failure->what()
						    : fmt::format("a relative RMS error of {:.3g}",
								  found->error)),
			 Json::object({ { "layer", found->layer } }).dump(),
			 model.layers()[found->layer].forms };

	const Timing timing = timeModel(device, model);
	return { End::Passed,
		 fmt::format("its {} layers agree with the simulator\n{}", model.layers().size(),
			     timing.text),
		 Json::object({ { "timings", Json::array({ timing.facts }) } }).dump() };
}

/// A word that a shell needs no quotes for.
std::string slugOf(std::string name)
{
	std::erase(name, ',');
	std::ranges::replace(name, ' ', '-');
	return name;
}

} // namespace

std::vector<Step> modelSteps(ane::Generation generation)
{
	std::vector<Step> steps;

	for (const FormSample &sample : formSamples(generation))
		steps.push_back({ fmt::format("form/{}/{}", slugOf(sample.form.name),
					      toString(sample.form.evidence)),
				  Kind::Jobs,
				  [sample](const Site &site) { return tryForm(sample, site); },
				  { sample.form } });
	steps.push_back({ "timings", Kind::Jobs, takeTimings });
	steps.push_back({ "network", Kind::Jobs, runNetwork });
	return steps;
}

} // namespace anectl::bringup
