// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "examination.h"
#include "host.h"

#include <failed_forms.h>

#include <ane/device.h>

#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <map>

namespace anectl
{
namespace
{

/// The keys of ane_stats, and "wedged". They last as long as the driver has the engine.
std::map<std::string, uint64_t> readTotals(const Examination &exam)
{
	if (exam.device.empty()) {
		const ane::DeviceState state = ane::Device::openNode(exam.node).state();
		return { { "wedged", state.wedged },
			 { "jobs", state.jobs },
			 { "timeouts", state.timeouts },
			 { "faults", state.faults },
			 { "recoveries", state.recoveries } };
	}

	std::map<std::string, uint64_t> totals;
	std::ifstream file(exam.device + "/ane_stats");
	for (std::string key; file >> key;)
		file >> totals[key];
	totals["wedged"] = readLine(exam.device + "/wedged") == "1";
	return totals;
}

/// Anyone may see that there is one, which may also be from before the driver was reloaded.
bool hasCoreDump(const std::string &device)
{
	const std::string folder = "/sys/class/devcoredump/";
	for (const std::string &name : listFolder(folder))
		if (!device.empty() &&
		    realPath(folder + name + "/failing_device") == realPath(device))
			return true;
	return false;
}

} // namespace

Finding checkBringUp(Examination &exam)
{
	const std::string steps = readLine(failedStepsPath).value_or("");
	std::string detail = steps.empty() ? "" : "not passed: " + steps + ". ";

	if (!ane::readFailedForms().empty())
		detail += fmt::format("Models that use a form of {} are refused. ",
				      ane::failedFormsPath);
	if (!detail.empty())
		return { Verdict::Warning, detail + "Bring-up says more, and how to try again",
			 "sudo anectl bringup -o report.json" };
	return exam.container ? unseen("its files")
			      : Finding{ Verdict::Ok, "no failed step on record" };
}

Finding checkEngine(Examination &exam)
{
	if (readTotals(exam)["wedged"] == 0)
		return { Verdict::Ok, "not wedged" };
	if (exam.chip && firstUseBlocksSleep(*exam.chip))
		return { Verdict::Problem,
			 "wedged, and its firmware can't be restarted. If a job is only slow, this "
			 "ends when the job does",
			 "sudo reboot" };
	return { Verdict::Problem,
		 "wedged: a job hung, and the engine could not be reset. If another reset does not "
		 "help, suspend and resume, or reboot",
		 exam.device.empty() ? "anectl doctor"
				     : fmt::format("echo 1 | sudo tee {}/reset", exam.device) };
}

Finding checkJobs(Examination &exam)
{
	std::map<std::string, uint64_t> totals = readTotals(exam);
	const uint64_t jobs = totals["jobs"];
	const uint64_t failed = totals["timeouts"] + totals["faults"];
	const int lastError = static_cast<int>(totals["last_error"]);
	const bool dump = hasCoreDump(exam.device);

	std::string detail;
	if (failed != 0)
		detail = fmt::format("{} of {} failed: {} timed out and {} faulted", failed, jobs,
				     totals["timeouts"], totals["faults"]);
	else if (lastError != 0)
		detail = fmt::format("the engine or its firmware failed before a job could start "
				     "({}); 'sudo dmesg | grep -w ane' may say why",
				     std::strerror(lastError));
	else if (totals["recoveries"] != 0)
		detail = "the engine had to be restarted";
	else if (dump)
		detail = "one failed before the driver was last loaded";
	else
		return { Verdict::Ok, jobs == 0 ? "none has run yet"
						: fmt::format("none of {} has failed", jobs) };

	// A driver that keeps no last error leaves only the totals to go by.
	const bool stillFailing =
		lastError != 0 ? jobs <= totals["jobs_at_error"] : failed != 0 && failed == jobs;
	if (stillFailing)
		detail += ". None has passed since. 'anectl smoke' tells whether the engine or the "
			  "program is at fault";
	else if (lastError != 0)
		detail += ". Later ones passed";
	return { stillFailing ? Verdict::Problem : Verdict::Warning, detail,
		 dump ? "sudo anectl dump" : "anectl smoke" };
}

} // namespace anectl
