// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl enable and anectl disable
#include "activation.h"
#include "host.h"
#include "machine.h"

#include <command.h>
#include <json.h>
#include <smoke.h>

#include <ane/error.h>

#include <fmt/format.h>

#include <cstdio>

#include <sys/stat.h>
#include <unistd.h>

namespace anectl
{
namespace
{

constexpr const char *unit = "ane.service";
/// Carries --untested over to the boots that follow.
constexpr const char *consentPath = "/var/lib/ane/untested";

class Enable final : public Command
{
public:
	void declare(Options &options) override
	{
		options.flag("--persistent", persistent_, "Also enable it at each boot");
		options.flag("--untested", untested_,
			     "Go on with a chip for which no checked result is on record");
		options.flag("--no-smoke", noSmoke_, "Run no job");
		options.flag("--at-boot", atBoot_,
			     "As the systemd unit does: run no job, and obey the boot guard");
		options.number("--guard-seconds", "N", guardSeconds_, 1, 3600,
			       "How long a crash counts as the engine's fault (default 120)");
		options.json(json_);
		options.footer(
			"No boot file is changed. Without --persistent, a reboot undoes it all.");
	}

	ExitStatus run() override
	{
		if (atBoot_ && persistent_)
			throw UsageError("--at-boot and --persistent don't go together");
		const Chip &chip = checkMachine();
		bool smoke = !noSmoke_ && !atBoot_;
		if (smoke)
			requireFirmware(chip);
		const bool blocksSleep = firstUseBlocksSleep(chip);
		if (blocksSleep) {
			fmt::print(stderr, "{}\n", sleepNotice);
			smoke = smoke && agrees("Run the smoke test now?");
		}

		// Any user's doctor reads the boot guard.
		umask(022);
		const std::string node = enableEngine(std::chrono::seconds(guardSeconds_));
		say(fmt::format("The Neural Engine of the {} is at {}.", chip.title(), node));

		Json report = Json::object({ { "chip", chip.id },
					     { "device", node },
					     { "guard_seconds", guardSeconds_ },
					     { "first_use_blocks_sleep", blocksSleep } });
		const bool passed = !smoke || runSmokeTest(node);
		report.set("smoke_passed", smoke ? Json(passed) : Json());
		if (passed && persistent_)
			makePersistent(chip);
		if (json_)
			report.set("made_persistent", passed && persistent_).print();
		if (!passed)
			throw ane::Error(EIO,
					 "the smoke test failed. Please report the output of 'sudo "
					 "anectl dump' and 'anectl doctor --json'. After those, "
					 "'sudo anectl disable' turns the engine off.");
		return Success;
	}

private:
	const Chip &checkMachine() const
	{
		const Chip &chip = requireUsableMachine(
			"enable", untested_ || (atBoot_ && exists(consentPath)));
		if (atBoot_ && BootGuard::tripped())
			throw ane::Error(ECANCELED,
					 "the machine died soon after the engine was last enabled, "
					 "so it stays off. 'sudo anectl enable' tries again.");
		if (persistent_ && execute({ { "systemctl", "--version" } }).notInstalled())
			throw ane::Error(ENOENT,
					 "--persistent needs systemd. Without it, have each "
					 "boot run 'anectl enable --at-boot'.");
		return chip;
	}

	/// A script has nobody to ask, and has --no-smoke.
	static bool agrees(const char *question)
	{
		if (!isatty(STDIN_FILENO))
			return true;
		fmt::print(stderr, "{} [y/N] ", question);
		const int answer = std::getchar();
		for (int rest = answer; rest != '\n' && rest != EOF;)
			rest = std::getchar();
		return answer == 'y' || answer == 'Y';
	}

	bool runSmokeTest(const std::string &node) const
	{
		const ane::Device device = ane::Device::openNode(node);
		if (!json_)
			return smokeTest(device);

		// Standard output is for the JSON alone.
		const ane::UniqueFd saved(dup(STDOUT_FILENO));
		dup2(STDERR_FILENO, STDOUT_FILENO);
		const bool passed = smokeTest(device);
		std::fflush(stdout);
		dup2(saved.get(), STDOUT_FILENO);
		return passed;
	}

	void makePersistent(const Chip &chip) const
	{
		if (!chip.proven)
			writeDurably(consentPath, "");
		mustExecute({ "systemctl", "enable", unit });
		say("It will be enabled at each boot. 'sudo anectl disable' undoes that.");
	}

	void say(const std::string &line) const
	{
		if (!json_)
			fmt::print("{}\n", line);
		std::fflush(stdout);
	}

	bool persistent_ = false;
	bool untested_ = false;
	bool noSmoke_ = false;
	bool atBoot_ = false;
	bool json_ = false;
	uint32_t guardSeconds_ = BootGuard::defaultDelay.count();
};

class Disable final : public Command
{
public:
	void declare(Options &options) override
	{
		options.json(json_);
		options.footer(
			"The device-tree nodes stay until reboot, since removing them crashes "
			"the kernel.");
	}

	ExitStatus run() override
	{
		requireRoot("disable");
		const bool wasPersistent =
			execute({ { "systemctl", "is-enabled", "--quiet", unit } }).succeeded();
		if (wasPersistent)
			mustExecute({ "systemctl", "disable", unit });
		removeDurably(consentPath);
		const bool inBootImage = bootTreeHasEngine();
		if (!json_)
			describeNextBoot(inBootImage);
		const bool wasLoaded = unloadDriver();

		if (json_) {
			Json::object({ { "was_persistent", wasPersistent },
				       { "was_loaded", wasLoaded },
				       { "in_boot_image", inBootImage } })
				.print();
			return Success;
		}
		fmt::print("The driver {} loaded.\n", wasLoaded ? "is no longer" : "was not");
		return Success;
	}

private:
	/// This holds even if the driver then can't be unloaded.
	static void describeNextBoot(bool inBootImage)
	{
		fmt::print("{} is off.\n", unit);
		if (BootGuard::tripped())
			fmt::print("The crash stays on record, until 'sudo anectl enable' tries "
				   "again.\n");
		if (inBootImage)
			fmt::print(
				"The boot image describes the engine, so the next boot loads the "
				"driver again. To stop that,\nput 'blacklist ane' in a file in "
				"/etc/modprobe.d.\n");
		std::fflush(stdout);
	}

	static bool bootTreeHasEngine()
	{
		try {
			const DeviceTree tree = DeviceTree::parse(
				readFile("/sys/firmware/fdt", DeviceTree::maxSize));
			const Node *engine = tree.engine();
			return engine && engine->enabled();
		} catch (const ane::Error &) {
			return false;
		}
	}

	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeEnable()
{
	return std::make_unique<Enable>();
}

std::unique_ptr<Command> makeDisable()
{
	return std::make_unique<Disable>();
}

} // namespace anectl
