// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "machine.h"

#include <cstdlib>
#include <utility>

namespace ane::model
{

Machine::Machine(const ane_model_host &host, const Soc &soc, Settings settings)
	: host_(host), soc_(soc), settings_(std::move(settings)), trace_(settings_.trace)
{
}

void Machine::enter()
{
	now_ = host_.now(host_.context);
	epoch_++;
}

void Machine::freezeTime()
{
	if (!std::exchange(frozen_, true))
		host_.freeze_time(host_.context, true);
}

void Machine::leave(uint64_t nextTick, bool engineIrq, bool dartIrq)
{
	if (std::exchange(frozen_, false))
		host_.freeze_time(host_.context, false);
	if (std::exchange(timer_, nextTick) != nextTick)
		host_.set_timer(host_.context, nextTick);
	setIrq(ANE_MODEL_SPI_ENGINE, engineIrq_, engineIrq);
	setIrq(ANE_MODEL_SPI_DART, dartIrq_, dartIrq);
}

void Machine::setIrq(unsigned spi, bool &current, bool level) const
{
	if (std::exchange(current, level) != level)
		host_.set_irq(host_.context, spi, level);
}

void Machine::hazard(std::string_view id, const std::string &what)
{
	counters_[ANE_COUNTER_HAZARDS]++;
	lastHazard_ = id;

	const std::string line = "hazard " + lastHazard_ + ": " + what;
	if (settings_.warnOnly) {
		note(line);
		return;
	}

	log(line + "\nthe latest register accesses, ending with the last:\n" + trace_.recent());
	host_.stop(host_.context, ANE_MODEL_EXIT_HAZARD);
}

void Machine::note(const std::string &what)
{
	if (notes_ < settings_.notes)
		log(what);
	else if (notes_ == settings_.notes && notes_)
		log("no more notes will be shown; the setting notes=N allows more");
	notes_++;
}

void Machine::unmodelled(const std::string &what)
{
	log("not modelled: " + what);
	host_.stop(host_.context, ANE_MODEL_EXIT_UNMODELLED);
}

void Machine::fail(const std::string &what)
{
	log("internal error: " + what);
	host_.stop(host_.context, EXIT_FAILURE);
}

void Machine::log(const std::string &text) const
{
	std::string lines;
	for (const std::string_view line : split(text, '\n'))
		lines.append("ane-model: ").append(line).append("\n");
	host_.log(host_.context, lines.c_str());
}

void Machine::startBusy(uint64_t time)
{
	endBusy(time);
	busySince_ = time;
}

void Machine::endBusy(uint64_t time)
{
	if (busySince_)
		counters_[ANE_COUNTER_BUSY_NS] += time - *busySince_;
	busySince_.reset();
}

uint64_t Machine::busyTime() const
{
	return counters_[ANE_COUNTER_BUSY_NS] + (busySince_ ? now_ - *busySince_ : 0);
}

} // namespace ane::model
