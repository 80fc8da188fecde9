// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "dart.h"
#include "power.h"

namespace ane::model
{

/// All of the aperture but the DARTs: the task manager on M1, the coprocessor on M2.
class Engine
{
public:
	virtual ~Engine() = default;

	/// Offsets are from the start of the aperture.
	virtual uint64_t read(uint32_t offset, unsigned size) = 0;
	virtual void write(uint32_t offset, unsigned size, uint64_t value) = 0;

	/// Does all that was due by now.
	virtual void catchUp() = 0;
	virtual uint64_t nextTick() const = 0;

	virtual void onPowerOff(DomainRole role) = 0;
	virtual void onCpuReset() = 0;
	virtual void onDart(unsigned dart, DartEvent event) = 0;
	virtual void onSettings() = 0;

	virtual bool engineInterrupt() const = 0;
	virtual bool dartInterrupt() const = 0;

	/// A counter that shows the engine's present state; 0 if this family has none such.
	virtual uint64_t gauge(ane_counter which) = 0;
	virtual std::string loadDigests() const = 0;
};

std::unique_ptr<Engine> makeTaskManager(Machine &machine, Power &power, Darts &darts);
std::unique_ptr<Engine> makeCoprocessor(Machine &machine, Power &power, Darts &darts);

} // namespace ane::model
