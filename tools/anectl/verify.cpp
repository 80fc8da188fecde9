// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "common.h"
#include "model_report.h"
#include "progress.h"
#include "tensor_files.h"

#include <ane/verify.h>

#include <fmt/format.h>

#include <charconv>

namespace anectl
{
namespace
{

/// JSON has no infinity, so these are text.
std::string valueText(ane::Half value)
{
	return fmt::format("{} ({:#06x})", value.toFloat(), value.bits);
}

const ane::Dims &dimsOf(const ane::Model &model, const ane::Mismatch &found)
{
	return model.layers()[found.overwritten.value_or(found.layer)].dims;
}

Json report(const ane::Model &model, const ane::Mismatch &found)
{
	Json json = Json::object(
		{ { "layer", anectl::toJson(model.layers()[found.layer], found.layer) } });

	if (found.failure)
		return json.set("failure", found.failure->what());
	return json.set("overwritten_layer", found.overwritten)
		.set("values", ane::elementsOf(dimsOf(model, found)))
		.set("differing", found.count)
		.set("first_index", found.index)
		.set("engine", valueText(found.onEngine))
		.set("simulator", valueText(found.simulated))
		.set("error", found.error);
}

void print(const ane::Model &model, const ane::Mismatch &found)
{
	const ane::Dims &dims = dimsOf(model, found);

	fmt::print("The first to differ is {}.\n", describeLayer(model, found.layer));
	fmt::print("  Its forms: {}\n", formsText(model.layers()[found.layer]));
	if (found.failure) {
		fmt::print("  The engine does not finish it: {}\n", found.failure->what());
		return;
	}
	if (found.overwritten)
		fmt::print("  It writes over the result of {}\n",
			   describeLayer(model, *found.overwritten));
	fmt::print("  {} of {} values differ, with a relative RMS error of {:.3g}\n", found.count,
		   ane::elementsOf(dims), found.error);
	fmt::print("  At {} the engine has {}, and the simulator {}\n",
		   ane::positionIn(dims, found.index), valueText(found.onEngine),
		   valueText(found.simulated));
}

class Verify final : public Command
{
public:
	void declare(Options &options) override
	{
		options.argument("MODEL", path_, "An .anem file");
		options.list("-i,--input", "[NAME=]FILE", inputs_,
			     "A .npy file for each input (default: seeded values)");
		options.number("--seed", "N", seed_, 0, UINT32_MAX, "The seed (default: 0)");
		options.text("--tolerance", "ERROR", tolerance_,
			     "The relative RMS error that a layer may have (default: equal bits)");
		options.number("--timeout", "MS", timeout_, 1, UINT32_MAX, "Each job's deadline");
		device_.declare(options);
		options.json(json_);
		options.footer("Runs the model on the engine and in the simulator. If they differ, "
			       "it names\nthe first layer that does, and exits with 1.");
	}

	ExitStatus run() override
	{
		const double allowed = tolerance();
		const ane::Model model = ane::Model::read(path_);
		const ane::Device opened = device_.open();
		const ane::Device device = opened.info().generation
						   ? opened
						   : ane::Device::simulate(model.generation());
		const std::optional<ane::Mismatch> found = search(device, model, allowed);

		if (device.info().simulated)
			warn("the device is simulated too, so this says nothing of an engine");
		if (json_)
			Json::object({ { "model", path_ },
				       { "device", toString(device.info()) },
				       { "simulated", device.info().simulated },
				       { "layers", model.layers().size() },
				       { "mismatch", found ? report(model, *found) : Json() } })
				.print();
		else if (found)
			print(model, *found);
		else
			fmt::print("{}: the {} and the simulator agree, after {}\n", model.name(),
				   toString(device.info()),
				   counted(model.layers().size(), "layer"));
		return found ? Failure : Success;
	}

private:
	std::optional<ane::Mismatch> search(const ane::Device &device, const ane::Model &model,
					    double allowed) const
	{
		ProgressLine line("Simulating");

		return verify(device, model,
			      inputs_.empty() ? seededInputs(model, seed_)
					      : readInputs(model, inputs_),
			      { allowed, std::chrono::milliseconds(timeout_), line.reporter() });
	}

	double tolerance() const
	{
		const char *end = tolerance_.data() + tolerance_.size();
		double value = 0;
		const auto [stop, error] = std::from_chars(tolerance_.data(), end, value);

		if (error != std::errc() || stop != end || !(value >= 0 && value <= 1))
			throw UsageError(fmt::format(
				"--tolerance takes a number from 0 to 1, such as 0.01, not '{}'",
				tolerance_));
		return value;
	}

	std::string path_;
	std::vector<std::string> inputs_;
	uint32_t seed_ = 0;
	std::string tolerance_ = "0";
	uint32_t timeout_ = 0;
	DeviceChoice device_;
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeVerify()
{
	return std::make_unique<Verify>();
}

} // namespace anectl
