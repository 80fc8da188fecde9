// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl enable and anectl disable
#include "guard.h"
#include "host.h"
#include "machine.h"

#include <command.h>
#include <json.h>
#include <smoke.h>

#include <ane/error.h>

#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace anectl
{
namespace
{

using namespace std::chrono_literals;

constexpr const char *unit = "ane.service";
/// Carries --untested over to the boots that follow.
constexpr const char *consentPath = "/var/lib/ane/untested";
constexpr const char *seeDoctor = "\n'anectl doctor' says what is wrong.";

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
		const DeviceTree tree = DeviceTree::live();
		const Chip &chip = checkMachine(tree);
		bool smoke = !noSmoke_ && !atBoot_;
		if (smoke && chip.firmware)
			checkFirmware(*chip.firmware);
		const bool blocksSleep = firstUseBlocksSleep(chip);
		if (blocksSleep) {
			fmt::print(stderr, "{}\n", sleepNotice);
			smoke = smoke && agrees("Run the smoke test now?");
		}

		const std::string node = bringUp();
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
					 "the smoke test failed. Turn the engine off with 'sudo "
					 "anectl disable', and report the output of 'anectl "
					 "smoke' and 'anectl doctor --json'.");
		return Success;
	}

private:
	const Chip &checkMachine(const DeviceTree &tree) const
	{
		const Chip *chip = Chip::of(tree);
		if (!chip)
			throw ane::Error(ENODEV, unknownChip(tree) +
							 ". 'anectl run --sim' works on "
							 "any machine.");
		requireRoot("enable");
		if (sysconf(_SC_PAGESIZE) != requiredPageSize)
			throw ane::Error(ENODEV, "the engine needs a kernel with 16 KiB pages" +
							 std::string(seeDoctor));
		if (!chip->proven && !untested_ && !(atBoot_ && exists(consentPath)))
			throw ane::Error(EPERM,
					 fmt::format("no checked result is on record for the "
						     "{}, and it may crash. Save your work, "
						     "and add --untested to go on.",
						     chip->title()));
		if (atBoot_ && BootGuard::tripped())
			throw ane::Error(ECANCELED,
					 "the machine died soon after the engine was last enabled, "
					 "so it stays off. 'sudo anectl enable' tries again.");
		if (persistent_ && execute({ { "systemctl", "--version" } }).notInstalled())
			throw ane::Error(ENOENT,
					 "--persistent needs systemd. Without it, have each "
					 "boot run 'anectl enable --at-boot'.");
		return *chip;
	}

	static void checkFirmware(const Firmware &firmware)
	{
		const InstalledFirmware installed = InstalledFirmware::find(firmware);
		if (!installed.right)
			throw ane::Error(ENOENT,
					 fmt::format("{}\nRun: {}", installed.problem(firmware),
						     installed.fix()));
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

	static void loadModule(const char *name, const char *advice)
	{
		try {
			mustExecute({ "modprobe", name });
		} catch (const ane::Error &error) {
			throw ane::Error(error.code(), error.what() + std::string(advice));
		}
	}

	void loadModules() const
	{
		const BootGuard guard{ std::chrono::seconds(guardSeconds_) };
		loadModule("apple-dart", seeDoctor);
		// The driver goes first, so that the new nodes are never without one.
		loadModule("ane", seeDoctor);
		if (ane::Device::nodes().empty())
			loadModule("ane_overlay", "\n'sudo dmesg | grep ane_overlay' says why.");
	}

	std::string bringUp() const
	{
		loadModules();

		// A probe that was deferred ends in a worker.
		const auto deadline = std::chrono::steady_clock::now() + 10s;
		while (std::chrono::steady_clock::now() < deadline) {
			if (const std::vector<std::string> nodes = ane::Device::nodes();
			    !nodes.empty())
				return nodes.front();
			std::this_thread::sleep_for(50ms);
		}
		throw ane::Error(ENODEV,
				 "the driver did not take the engine" + std::string(seeDoctor));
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
		if (BootGuard::tripped())
			removeDurably(BootGuard::path);
		const bool wasLoaded = unloadDriver();
		const bool inBootImage = bootTreeHasEngine();

		if (json_) {
			Json::object({ { "was_persistent", wasPersistent },
				       { "was_loaded", wasLoaded },
				       { "in_boot_image", inBootImage } })
				.print();
			return Success;
		}
		fmt::print("The driver {} loaded, and {} is off.\n",
			   wasLoaded ? "is no longer" : "was not", unit);
		if (inBootImage)
			fmt::print(
				"The boot image describes the engine, so the next boot loads the "
				"driver again. To stop that,\nput 'blacklist ane' in a file in "
				"/etc/modprobe.d.\n");
		return Success;
	}

private:
	static bool unloadDriver()
	{
		if (!moduleLoaded("ane"))
			return false;
		// Not "modprobe -r", which also unloads what the module depends on.
		if (syscall(SYS_delete_module, "ane", O_NONBLOCK) == 0)
			return true;
		if (errno != EWOULDBLOCK)
			throw ane::Error::system(errno, "can't unload the driver");
		throw ane::Error(EBUSY,
				 fmt::format("{} is off, but the driver is in use. End the "
					     "programs that have /dev/accel open, and try "
					     "again. If the engine is wedged or its firmware "
					     "can't be stopped, reboot.",
					     unit));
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
