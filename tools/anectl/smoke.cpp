// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "smoke.h"

#include "common.h"
#include "json.h"

#include <ane/reference.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace anectl
{
namespace
{

/// What is wrong with the answer, if anything.
std::optional<std::string> check(const ane::Device &device,
				 const ane::reference::Workload &workload, ane::Interface interface)
{
	// Other inputs for each interface, so that a stale answer can't pass.
	const std::vector<ane::Array> inputs = workload.inputs(static_cast<uint32_t>(interface));
	ane::Network network = device.load(workload.program, interface);

	for (size_t i = 0; i < inputs.size(); i++)
		network.input(i).write(inputs[i]);
	// These halves are NaN, which the engine never produces.
	for (const ane::Tensor &output : network.outputs())
		std::ranges::fill(output.bytes(), std::byte{ 0xff });
	network.run();

	std::vector<ane::Array> outputs;
	for (const ane::Tensor &output : network.outputs())
		outputs.push_back(output.readArray());
	return workload.check(inputs, outputs);
}

class SmokeTest
{
public:
	SmokeTest(ane::Device device, bool json) : device_(std::move(device)), json_(json) {}

	bool run()
	{
		const std::string name = toString(device_.info());

		if (!json_)
			fmt::print("{}\n", name);
		for (const auto generation : { ane::Generation::H13, ane::Generation::H14 })
			if (device_.info().generation.value_or(generation) == generation &&
			    !runFamily(generation))
				break;

		if (json_)
			Json::object({
					     { "device", name },
					     { "simulated", device_.info().simulated },
					     { "passed", passed_ },
					     { "failed", failed_ },
					     { "results", results_ },
				     })
				.print();
		else
			fmt::print("{} passed, {} failed\n", passed_, failed_);
		return failed_ == 0;
	}

private:
	/// Stops at an error, unlike a wrong answer: more jobs could only harm an engine that
	/// hangs.
	bool runFamily(ane::Generation generation)
	{
		for (const ane::reference::Workload &workload : ane::reference::all(generation)) {
			for (const auto interface :
			     { ane::Interface::Submit, ane::Interface::Run }) {
				if (interface == ane::Interface::Submit && !device_.info().submit)
					continue;
				try {
					record(workload, interface,
					       check(device_, workload, interface));
				} catch (const ane::Error &error) {
					record(workload, interface, error.what());
					return false;
				}
			}
		}
		return true;
	}

	void record(const ane::reference::Workload &workload, ane::Interface interface,
		    const std::optional<std::string> &problem)
	{
		const char *call = interface == ane::Interface::Run ? "RUN" : "SUBMIT";
		const std::string generation = generationKey(workload.program.generation());

		(problem ? failed_ : passed_)++;
		results_.push(Json::object({
			{ "name", workload.name },
			{ "generation", generation },
			{ "interface", call },
			{ "passed", !problem },
			{ "problem", problem },
		}));
		if (json_)
			return;
		fmt::print("  {:4}  {}  {:9}  {:6}  {}\n", problem ? "FAIL" : "ok", generation,
			   workload.name, call, problem.value_or(workload.description));
		// If a job takes the machine down, the last line shows which.
		std::fflush(stdout);
	}

	ane::Device device_;
	bool json_;
	unsigned passed_ = 0;
	unsigned failed_ = 0;
	Json results_ = Json::array();
};

class Smoke final : public Command
{
public:
	void declare(Options &options) override
	{
		device_.declare(options);
		options.json(json_);
		options.footer("Exits with 0 only if every answer is right. It needs no file.");
	}

	ExitStatus run() override { return smokeTest(device_.open(), json_) ? Success : Failure; }

private:
	DeviceChoice device_;
	bool json_ = false;
};

} // namespace

bool smokeTest(const ane::Device &device, bool json)
{
	return SmokeTest(device, json).run();
}

std::unique_ptr<Command> makeSmoke()
{
	return std::make_unique<Smoke>();
}

} // namespace anectl
