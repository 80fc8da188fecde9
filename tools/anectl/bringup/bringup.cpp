// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl bringup
#include "climb.h"

#include <activation.h>
#include <command.h>
#include <diagnosis.h>
#include <flushes.h>
#include <host.h>
#include <machine.h>

#include <ane/text.h>
#include <ane/version.h>

#include <fmt/format.h>

#include <algorithm>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace anectl::bringup
{
namespace
{

std::string stateFile(const char *name)
{
	return fmt::format("{}/{}", BootGuard::folder, name);
}

ane::UniqueFd lockMachine()
{
	const std::string path = stateFile("bringup.lock");

	makeFolders(BootGuard::folder);
	// Every user's programs must find the list of failed forms.
	chmod(BootGuard::folder, 0755);
	ane::UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	if (fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0)
		return fd;
	if (errno == EWOULDBLOCK)
		throw ane::Error(EBUSY, "another 'anectl bringup' is running on this machine");
	throw ane::Error::system(errno, "can't lock " + path);
}

/// Only the journal holds it, and never the report.
std::string machineDigest(const Chip &chip)
{
	const std::string tree = DeviceTree::liveFolder;
	std::string identity = fmt::format("anectl bringup {}", chip.id);

	for (const std::string &path :
	     { tree + "/compatible", tree + "/serial-number", std::string("/etc/machine-id") })
		identity += '\n' + readLine(path).value_or("");
	return sha256(identity);
}

/// Those that this run will use, whether or not the driver is loaded yet.
Versions presentVersions(const Privacy &privacy)
{
	const Outcome installed = execute({ { "modinfo", "-F", "version", "ane" } });
	const std::string driver = installed.succeeded()
					   ? installed.output.substr(0, installed.output.find('\n'))
					   : readLine("/sys/module/ane/version").value_or("");

	return { { "anectl", ane::version() },
		 { "driver", driver },
		 { "kernel", privacy.clean(kernelRelease()) } };
}

void requireKnown(const std::vector<std::string> &patterns, const Chip &chip)
{
	std::vector<Step> steps = ladder(chip);
	std::string names;

	steps.push_back(reloadStep());
	for (const Step &step : steps)
		names += "\n  " + step.name;
	for (const std::string &pattern : patterns)
		if (std::ranges::none_of(steps,
					 [&](const Step &step) { return step.matches(pattern); }))
			throw UsageError(fmt::format("there is no step '{}' on this chip, but:{}",
						     pattern, names));
}

class BringUp final : public Command
{
public:
	void declare(Options &options) override
	{
		options.text("-o,--output", "REPORT.json", path_,
			     "The report to write, and to go on from (required)");
		options.flag("--sleep", wishes_.sleep, "Also put the machine to sleep, at the end");
		options.list("--retry", "STEP", wishes_.retry,
			     "Take these again, even if they reset the machine; or 'all'");
		options.list("--only", "STEP", wishes_.only,
			     "Take only these, after the first four");
		options.footer(
			"Save your work first: a step may reset the machine. After a reset, "
			"give the same\ncommand again. It exits with 0 only if all has passed, "
			"and sends nothing anywhere.");
	}

	ExitStatus run() override
	{
		if (path_.empty())
			throw UsageError("name the report, as in -o REPORT.json");

		// Whoever asks for bring-up knows that it may crash, on any chip.
		const Chip &chip = requireUsableMachine("bringup -o REPORT.json", true);
		requireKnown(wishes_.only, chip);
		requireKnown(wishes_.retry, chip);

		// The report is for its user to send.
		umask(022);
		const ane::UniqueFd lock = lockMachine();
		const PromptFlushes flushes;
		const Privacy privacy = Privacy::ofThisMachine();
		Journal journal({ path_, stateFile("bringup.journal") }, machineDigest(chip));

		journal.beginRun({ .boot = readLine("/proc/sys/kernel/random/boot_id").value_or(""),
				   .versions = presentVersions(privacy),
				   .system = privacy.cleanJson(systemFacts().dump()),
				   .retry = wishes_.retry });
		introduce(chip, journal);

		Climb climb(chip, wishes_, journal, privacy, path_);
		const std::string reason = climb.run();
		return conclude(climb.report(), reason);
	}

private:
	void introduce(const Chip &chip, const Journal &journal) const
	{
		const std::vector<Run> &runs = journal.history().runs;
		const std::vector<Attempt> &attempts = journal.history().attempts;

		say(fmt::format(
			"Bringing up the Neural Engine of the {}. If the machine resets, give "
			"the same command again.\n",
			chip.title()));
		if (firstUseBlocksSleep(chip))
			say(fmt::format("{}\n", sleepNotice));
		if (wishes_.sleep)
			say("If the machine does not wake by itself after 5 s, press its power "
			    "button.\n");
		for (const std::string &note : journal.notes())
			say(ane::printable(note) + '\n');
		if (!attempts.empty() && attempts.back().run + 2 == runs.size() &&
		    attempts.back().result.end == End::Reset)
			say(fmt::format("The machine reset or froze in the step {}{}.\n",
					ane::printable(attempts.back().step),
					attempts.back().mode == Mode::Plain ? ", with bringup=1"
									    : ""));
		if (runs.size() > 1 && runs.back().versions != runs[runs.size() - 2].versions)
			say("The versions have changed, so the steps that passed are taken "
			    "again.\n");
		say("\n");
	}

	ExitStatus conclude(const Report &report, const std::string &reason) const
	{
		const Lines problems = report.problems();
		const auto harmful = std::ranges::find_if(report.steps, [&](const Step &step) {
			return report.history.harmed(step.name) ||
			       (!report.history.standing(step.name) &&
				report.history.harmed(step.name, Mode::Plain));
		});
		std::string text =
			problems.empty() ? "\nAll has passed.\n" : "\nNot all has passed:\n";

		for (const std::string &problem : problems)
			text += "  " + ane::printable(problem) + '\n';
		if (!report.failedForms.empty())
			text += "Models that use a failed form are refused here until its step "
				"passes.\n";
		if (harmful != report.steps.end() && reason.empty())
			text += fmt::format("A step that hung, crashed or reset is taken again "
					    "only if you ask, as "
					    "with --retry {}.\n",
					    harmful->name);
		if (report.traceIsPartial())
			text += "Some of the register trace is missing. For all of it, reboot and "
				"add "
				"--retry nodes power addition idle.\n";
		if (!reason.empty())
			text += reason + '\n';
		say(fmt::format("{}The report is {}. Please send it to this project.\n", text,
				ane::printable(path_)));
		return problems.empty() ? Success : Failure;
	}

	std::string path_;
	Wishes wishes_;
};

} // namespace
} // namespace anectl::bringup

namespace anectl
{

std::unique_ptr<Command> makeBringUp()
{
	return std::make_unique<bringup::BringUp>();
}

} // namespace anectl
