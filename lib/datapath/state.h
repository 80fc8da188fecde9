// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "stages.h"

namespace ane::datapath
{

struct Engine::State {
	explicit State(Generation generation) : task(generation) {}

	void startJob();
	/// With @p mayStartJob, a task numbered 0 does.
	Outcome attempt(std::span<const uint32_t> words, std::span<const uint64_t> bases,
			Memory &memory, bool mayStartJob);

	void load(std::span<const uint32_t> words);
	void check();
	void fetch(Port port, uint32_t route, Bus &bus, Tensor &tensor);
	void arrange(Port port, Tensor &tensor);
	void noteOverflow(bool saturated);
	void store(Bus &bus);
	void execute(Bus &bus);

	Task task;
	L2 l2;
	/// The last task's result, if it was for this one.
	Tensor chain;
	bool chainIsFresh = false;

	isa::Rules rules;
	uint32_t tasksDone = 0;
	std::optional<Overflow> overflow;

	Tensor first;
	Tensor second;
	Tensor result;
	Tensor spare;
	Coefficients coefficients;
	std::vector<std::byte> staging;
	Tables tables;
	Workers workers;
};

} // namespace ane::datapath
