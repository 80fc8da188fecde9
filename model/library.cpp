// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The C face of the model. No exception crosses it.

#include "control.h"

#include <cstdio>
#include <exception>

using namespace ane::model;

struct ane_model {
	ane_model(const ane_model_host &host, const Soc &soc, const ane_model_config &config)
		: chip(host, soc, Settings::parse(soc, config.settings ? config.settings : "")),
		  control(chip, config.stats ? config.stats : ""), regions(chip.regions())
	{
		regions.push_back({ "ane-control", ANE_CONTROL_BASE, ANE_CONTROL_SIZE });
	}

	Chip chip;
	Control control;
	std::vector<ane_model_region> regions;
};

namespace
{

constexpr Range controlWindow = { ANE_CONTROL_BASE, ANE_CONTROL_SIZE };

template <typename Work>
void inModel(ane_model *model, Work work)
{
	try {
		model->chip.enter();
		work();
		model->chip.leave();
	} catch (const std::exception &error) {
		model->chip.machine().fail(error.what());
	}
}

ane_model *create(const ane_model_host *host, const ane_model_config *config, char *error,
		  size_t errorSize)
{
	try {
		return new ane_model(*host, Soc::find(config->soc ? config->soc : ""), *config);
	} catch (const std::exception &failure) {
		std::snprintf(error, errorSize, "%s", failure.what());
		return nullptr;
	}
}

void destroy(ane_model *model)
{
	delete model;
}

size_t listRegions(ane_model *model, const ane_model_region **regions)
{
	*regions = model->regions.data();
	return model->regions.size();
}

uint64_t readAddress(ane_model *model, uint64_t address, unsigned size)
{
	uint64_t value = 0;

	inModel(model, [&] {
		if (controlWindow.contains(address))
			value = model->control.read(address - controlWindow.base, size);
		else
			value = model->chip.access(address, size, std::nullopt);
	});
	return value;
}

void writeAddress(ane_model *model, uint64_t address, unsigned size, uint64_t value)
{
	inModel(model, [&] {
		if (controlWindow.contains(address))
			model->control.write(address - controlWindow.base, size, value);
		else
			model->chip.access(address, size, value);
	});
}

void tick(ane_model *model)
{
	inModel(model, [&] { model->chip.machine().timerFired(); });
}

void flush(ane_model *model)
{
	model->chip.machine().trace().flush();
	model->control.writeStats();
}

} // namespace

extern "C" __attribute__((visibility("default"))) const ane_model_ops *
ane_model_get_ops(unsigned abi)
{
	static constexpr ane_model_ops ops = {
		.create = create,
		.destroy = destroy,
		.regions = listRegions,
		.read = readAddress,
		.write = writeAddress,
		.tick = tick,
		.flush = flush,
	};
	return abi == ANE_MODEL_ABI ? &ops : nullptr;
}
