// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The ladder, and its steps that need no compiler.
#include "steps.h"

#include <activation.h>
#include <host.h>
#include <json.h>
#include <machine.h>

#include <ane/reference.h>

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <thread>

namespace anectl::bringup
{
namespace
{

using namespace std::chrono_literals;

constexpr std::chrono::seconds powerOffLimit = 20s;
constexpr const char *staysOn = "the engine does not power off when idle. Another program may be "
				"using it, or its power/control may be 'on'";

/// Those that the driver has now, so that it comes back as its owner loaded it.
std::vector<std::string> parametersFor(const Chip &chip, Mode mode)
{
	std::vector<std::string> parameters;

	for (const std::string &name : listFolder("/sys/module/ane/parameters"))
		if (const std::optional<std::string> value = driverParameter(name))
			parameters.push_back(name + "=" + *value);
	// The last value counts.
	if (generationOf(chip) == ane::Generation::H13)
		parameters.emplace_back(mode == Mode::Plain ? "bringup=1" : "bringup=0");
	return parameters;
}

/// A driver from insmod would not come back.
bool driverIsInstalled()
{
	return execute({ { "modinfo", "-n", "ane" } }).succeeded();
}

Result addNodes(const Site &site)
{
	const std::vector<std::string> parameters = parametersFor(site.chip, Mode::Default);
	const bool stays = !engineFolder().empty() &&
			   (!driverIsInstalled() || (firstUseBlocksSleep(site.chip) &&
						     openEngine().state().firmwareRunning));

	if (stays)
		return { End::Passed, "the driver has the engine. It can't be loaded again, so its "
				      "probe was not traced" };
	if (driverIsInstalled())
		unloadDriver();
	site.tracer.start();
	return { End::Passed, "the driver has the engine, at " +
				      enableEngine(BootGuard::defaultDelay, parameters) };
}

bool powerIs(const std::string &folder, const char *status)
{
	return readLine(folder + "power/runtime_status") == status;
}

bool goesIdle()
{
	const std::string folder = engineFolder();

	return waitFor(powerOffLimit, [&] { return powerIs(folder, "suspended"); });
}

bool firmwareRuns(const Chip &chip)
{
	return chip.firmware && openEngine().state().firmwareRunning;
}

/// The power domains as the driver's debugfs shows them, if that is mounted.
Json domainStates(const std::string &folder)
{
	constexpr std::string_view key = "domain-";
	const std::string device = realPath(folder);
	const std::string path =
		"/sys/kernel/debug/accel" + device.substr(device.rfind('/')) + "/state";
	std::istringstream lines(exists(path) ? readFile(path, 1 << 20) : "");
	Json domains = Json::object();

	for (std::string name, state; std::getline(lines, name, ':') && std::getline(lines, state);)
		if (name.starts_with(key))
			domains.set(name.substr(key.size()), state.substr(1));
	return domains;
}

Result cyclePower(const Site &site)
{
	const std::string folder = engineFolder();

	if (firmwareRuns(site.chip))
		return { End::Passed, "the engine is on, and its running firmware keeps it so" };
	if (!goesIdle())
		return { End::Failed, staysOn };

	site.tracer.start();
	writeAttribute(folder + "power/control", "on");
	const bool cameOn = powerIs(folder, "active");
	writeAttribute(folder + "power/control", "auto");
	if (!cameOn || !goesIdle())
		return { End::Failed, cameOn ? staysOn : "the engine does not power on" };

	// The domains follow the engine in the background, and what that does is this step's.
	std::this_thread::sleep_for(500ms);
	return { End::Passed, "the engine powers off, on and off again",
		 Json::object({ { "domains", domainStates(folder) } }).dump() };
}

/// What is wrong with the answer, if anything. Each @p seed has another, so no stale one passes.
std::optional<std::string> addOnce(const Site &site, const ane::Device &device, uint32_t seed)
{
	const ane::reference::Workload add = ane::reference::make(generationOf(site.chip), "add");
	const std::vector<ane::Array> inputs = add.inputs(seed);
	ane::Network network = device.load(add.program);

	for (size_t i = 0; i < inputs.size(); i++)
		network.input(i).write(inputs[i]);
	network.run();
	site.tracer.stop();
	return add.check(inputs, std::array{ network.output(0).readArray() });
}

Result addition(const Site &site, uint32_t seed, const char *success)
{
	const ane::Device device = openEngine();
	const uint64_t pinned = device.state().pinnedSize;
	const std::optional<std::string> wrong = addOnce(site, device, seed);

	// An M2 may unload the program in the background, which must not run into the next trace.
	waitFor(2s, [&] { return device.state().pinnedSize <= pinned; });
	return { wrong ? End::Wrong : End::Passed, wrong.value_or(success) };
}

Result firstAddition(const Site &site)
{
	// The model's trace begins with the power off.
	if (firmwareRuns(site.chip) || goesIdle())
		site.tracer.start();
	return addition(site, 1, "one addition gives the right answer");
}

Result additionAfterIdling(const Site &site)
{
	if (site.chip.firmware)
		std::this_thread::sleep_for(2s);
	else if (!goesIdle())
		return { End::Failed, staysOn };
	site.tracer.start();
	return addition(site, 2,
			site.chip.firmware ? "it adds again after its firmware has idled"
					   : "it adds again after a power-off");
}

Result sleepAndWake(const Site &site)
{
	const std::string alarm = "/sys/class/rtc/rtc0/wakealarm";
	const bool mustRefuse = firstUseBlocksSleep(site.chip);

	if (Result before = addition(site, 3, ""); before.end != End::Passed)
		return before;

	// With the count written back, an alarm that comes early ends the sleep and is not lost.
	writeAttribute(alarm, "0");
	writeAttribute("/sys/power/wakeup_count", readLine("/sys/power/wakeup_count").value_or(""));
	writeAttribute(alarm, "+5");
	const int error = writeAttribute("/sys/power/state", "freeze");
	writeAttribute(alarm, "0");

	if (mustRefuse && error == EBUSY)
		return addition(site, 4,
				"sleep is refused, as it must be while this firmware runs");
	if (error)
		throw ane::Error::system(error, "the machine did not sleep");
	if (mustRefuse)
		return { End::Failed, "the machine slept although the firmware can't be stopped" };
	return addition(site, 4, "it adds again after system sleep");
}

} // namespace

bool Step::matches(std::string_view pattern) const
{
	return pattern == "all" || (name + '/').starts_with(std::string(pattern) + '/');
}

ane::Device openEngine()
{
	const std::vector<std::string> nodes = ane::Device::nodes();

	if (nodes.empty())
		throw ane::Error(ENODEV, "the driver does not have the engine");
	// Not Device::open(), which ANE_SIM would turn into a simulator.
	return ane::Device::openNode(nodes.front());
}

void reloadDriver(const Chip &chip, Mode mode)
{
	const std::vector<std::string> parameters = parametersFor(chip, mode);

	if (!driverIsInstalled())
		throw ane::Error(ENOENT,
				 "modprobe does not know the driver, so it can't load it again");
	unloadDriver();
	enableEngine(BootGuard::defaultDelay, parameters);
}

Step reloadStep()
{
	return { "reload", Kind::Setup, [](const Site &site) {
			reloadDriver(site.chip, site.mode);
			return Result{ End::Passed, "the driver is loaded again" };
		} };
}

std::vector<Step> ladder(const Chip &chip)
{
	std::vector<Step> steps = {
		{ "nodes", Kind::Setup, addNodes },
		{ "power", Kind::Setup, cyclePower },
		{ "addition", Kind::Addition, firstAddition },
		{ "idle", Kind::Addition, additionAfterIdling },
	};

	std::ranges::move(selftestSteps(generationOf(chip)), std::back_inserter(steps));
	std::ranges::move(modelSteps(generationOf(chip)), std::back_inserter(steps));
	steps.push_back({ "sleep", Kind::Optional, sleepAndWake });
	return steps;
}

} // namespace anectl::bringup
