// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "json.h"
#include "latencies.h"
#include "progress.h"
#include "tensor_files.h"

#include <ane/reference.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace anectl
{
namespace
{

using Clock = std::chrono::steady_clock;

constexpr uint32_t usualRuns = 1000;
constexpr uint32_t fewestRuns = 5;
constexpr uint32_t mostRuns = 10'000'000;
constexpr std::chrono::seconds usualDuration(3);
constexpr unsigned bins = 10;
constexpr size_t barWidth = 40;

constexpr std::array<std::pair<const char *, unsigned>, 5> percentiles = { {
	{ "min", 0 },
	{ "p50", 50 },
	{ "p90", 90 },
	{ "p99", 99 },
	{ "max", 100 },
} };

struct Result {
	std::string program;
	ane::DeviceInfo device;
	const char *call;
	Latencies::Time load;
	/// Apart from the others, because it may have to power the engine on.
	Latencies::Time firstRun;
	Latencies runs;
};

void printJson(const Result &result)
{
	Json latency = Json::object({ { "mean", result.runs.mean().count() } });
	Json histogram = Json::array();

	for (const auto &[name, percent] : percentiles)
		latency.set(name, result.runs.percentile(percent).count());
	for (const Latencies::Bin &bin : result.runs.histogram(bins))
		histogram.push(Json::object({
			{ "from_ns", bin.from.count() },
			{ "to_ns", bin.to.count() },
			{ "count", bin.count },
		}));
	Json::object({
			     { "program", result.program },
			     { "device", toString(result.device) },
			     { "simulated", result.device.simulated },
			     { "interface", result.call },
			     { "load_ns", result.load.count() },
			     { "first_run_ns", result.firstRun.count() },
			     { "runs", result.runs.count() },
			     { "latency_ns", latency },
			     { "histogram", histogram },
		     })
		.print();
}

void printText(const Result &result)
{
	std::vector<std::vector<std::string>> rows = { { "mean" },
						       { timeText(result.runs.mean()) } };

	fmt::print("{} on {}, through {}\n", result.program, toString(result.device), result.call);
	fmt::print("Loaded in {}. The first run took {}, and the next {}:\n\n",
		   timeText(result.load), timeText(result.firstRun), result.runs.count());
	for (const auto &[name, percent] : percentiles) {
		rows[0].emplace_back(name);
		rows[1].push_back(timeText(result.runs.percentile(percent)));
	}
	printTable(rows, "  ");
	fmt::print("\n");

	const std::vector<Latencies::Bin> histogram = result.runs.histogram(bins);
	const size_t tallest = std::ranges::max(histogram, {}, &Latencies::Bin::count).count;
	for (const Latencies::Bin &bin : histogram)
		fmt::print("  {:>7} to {:>7}  {:<{}}  {}\n", timeText(bin.from), timeText(bin.to),
			   std::string((bin.count * barWidth + tallest - 1) / tallest, '#'),
			   barWidth, bin.count);
}

class Bench final : public Command
{
public:
	void declare(Options &options) override
	{
		program_.declareOptional(
			options, "An .anem, .hwx or .anec file (default: a built-in addition)");
		options.list("-i,--input", "[NAME=]FILE", inputs_,
			     "A .npy file for each input (default: zeros)");
		options.number("-n,--runs", "N", runs_, 1, mostRuns,
			       "Runs to time (default: 1000, or as many as fit in 3 s)");
		options.number("--timeout", "MS", timeout_, 1, UINT32_MAX, "Each job's deadline");
		options.flag("--submit", submit_,
			     "Go through SUBMIT, as old programs do, and not RUN");
		device_.declare(options);
		options.json(json_);
		options.footer(
			"Each time is that of one blocking call, without copying the tensors.");
	}

	ExitStatus run() override
	{
		if (!inputs_.empty() && program_.path().empty())
			throw MissingArgument("name the FILE that the inputs are for");
		if (submit_ && timeout_ != 0)
			throw UsageError(
				"SUBMIT takes no deadline: leave out --submit or --timeout");
		(json_ ? printJson : printText)(measure());
		return Success;
	}

private:
	Result measure() const
	{
		std::optional<std::variant<ane::Program, ane::Model>> compiled;
		if (!program_.path().empty())
			compiled = program_.readAny();
		const ane::Device device = device_.open();
		if (submit_ && !device.info().submit)
			throw ane::Error(
				EOPNOTSUPP,
				fmt::format("the {} has no SUBMIT call: leave out --submit",
					    toString(device.info())));
		if (!compiled)
			compiled = ane::reference::make(
					   device.info().generation.value_or(ane::Generation::H13),
					   "add")
					   .program;
		return std::visit([&](const auto &each) { return measure(device, each); },
				  *compiled);
	}

	Result measure(const ane::Device &device, const ane::Model &model) const
	{
		if (submit_)
			throw UsageError("SUBMIT can't run a model: leave out --submit");

		std::vector<ane::DenseArray> inputs;
		if (!inputs_.empty())
			inputs = readInputs(model, inputs_);

		const Clock::time_point begin = Clock::now();
		ane::LoadedModel network = device.load(model);
		const Latencies::Time load = Clock::now() - begin;
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(inputs[i].type, inputs[i].bytes);

		return { model.name(), device.info(),    "RUN",
			 load,         timeRun(network), timeRuns(network) };
	}

	Result measure(const ane::Device &device, const ane::Program &program) const
	{
		std::vector<ane::Array> inputs;
		if (!inputs_.empty())
			inputs = readInputs(program, inputs_);
		warnOfOverreach(program);

		const Clock::time_point begin = Clock::now();
		ane::Network network = device.load(program, submit_ ? ane::Interface::Submit
								    : ane::Interface::Run);
		const Latencies::Time load = Clock::now() - begin;
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(inputs[i]);

		return { program.name(), device.info(),    submit_ ? "SUBMIT" : "RUN",
			 load,           timeRun(network), timeRuns(network) };
	}

	template <typename Loaded>
	Latencies::Time timeRun(Loaded &network) const
	{
		const Clock::time_point begin = Clock::now();
		network.run({ .timeout = std::chrono::milliseconds(timeout_) });
		return Clock::now() - begin;
	}

	template <typename Loaded>
	Latencies timeRuns(Loaded &network) const
	{
		const uint32_t wanted = runs_ != 0 ? runs_ : usualRuns;
		const Clock::time_point end = Clock::now() + usualDuration;
		std::vector<Latencies::Time> times;
		ProgressLine line("Timing");
		const auto progress = line.reporter();

		times.reserve(wanted);
		while (times.size() < wanted &&
		       (runs_ != 0 || times.size() < fewestRuns || Clock::now() < end)) {
			if (progress && (runs_ != 0 || Clock::now() >= end))
				progress(static_cast<double>(times.size()) /
					 (runs_ != 0 ? runs_ : fewestRuns));
			times.push_back(timeRun(network));
		}
		return Latencies(std::move(times));
	}

	ProgramChoice program_;
	DeviceChoice device_;
	std::vector<std::string> inputs_;
	uint32_t runs_ = 0;
	uint32_t timeout_ = 0;
	bool submit_ = false;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeBench()
{
	return std::make_unique<Bench>();
}

} // namespace anectl
