// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "diagnosis.h"

#include "examination.h"
#include "host.h"

#include <ane/error.h>
#include <ane/version.h>

#include <algorithm>
#include <array>

namespace anectl
{
namespace
{

struct NamedCheck {
	const char *name;
	Finding (*run)(Examination &);
};

// All that "anectl enable" would refuse, or warn of, comes before the advice to run it.
constexpr auto namedChecks = std::to_array<NamedCheck>({
	{ "chip", checkChip },
	{ "page-size", checkPageSize },
	{ "kernel", checkKernel },
	{ "module", checkModule },
	{ "headers", checkHeaders },
	{ "dkms", checkDkms },
	{ "sleep", checkSleep },
	{ "boot-stub", checkBootStub },
	{ "firmware", checkFirmware },
	{ "wiring", checkWiring },
	{ "bring-up", checkBringUp },
	{ "boot-guard", checkBootGuard },
	{ "overlay", checkOverlay },
	{ "darts", checkDarts },
	{ "binding", checkBinding },
	{ "permission", checkPermission },
	{ "engine", checkEngine },
	{ "jobs", checkJobs },
});

Finding perform(const NamedCheck &check, Examination &exam)
{
	try {
		return check.run(exam);
	} catch (const ane::Error &error) {
		return { Verdict::Problem, error.what(),
			 error.code() == EACCES ? "sudo anectl doctor" : "" };
	}
}

Json findingToJson(const Finding &finding)
{
	return Json::object({ { "check", finding.check },
			      { "status", toString(finding.verdict) },
			      { "detail", finding.detail },
			      { "fix", finding.fix.empty() ? Json() : finding.fix } });
}

} // namespace

const char *toString(Verdict verdict)
{
	constexpr std::array names = { "ok", "note", "unknown", "warning", "problem" };
	return names[static_cast<size_t>(verdict)];
}

const Finding *Diagnosis::problem() const
{
	return has(Verdict::Problem) ? &findings.back() : nullptr;
}

bool Diagnosis::has(Verdict verdict) const
{
	return std::ranges::any_of(findings,
				   [&](const Finding &found) { return found.verdict == verdict; });
}

Json Diagnosis::toJson() const
{
	Json checks = Json::array();
	for (const Finding &finding : findings)
		checks.push(findingToJson(finding));
	return Json::object({ { "ok", !problem() },
			      { "problem", problem() ? findingToJson(*problem()) : Json() },
			      { "checks", checks },
			      { "system", systemFacts() } });
}

Diagnosis diagnose()
{
	Examination exam;
	Diagnosis diagnosis;
	for (const NamedCheck &check : namedChecks) {
		diagnosis.findings.emplace_back(perform(check, exam)).check = check.name;
		if (diagnosis.problem())
			break;
	}
	return diagnosis;
}

Json systemFacts()
{
	const DeviceTree tree = DeviceTree::live(0);
	Json compatible = Json::array();
	for (const std::string &name : tree.root().strings("compatible"))
		compatible.push(name);
	Json parameters = Json::object();
	for (const std::string &name : listFolder("/sys/module/ane/parameters"))
		parameters.set(name, readLine("/sys/module/ane/parameters/" + name));
	return Json::object({
		{ "anectl", ane::version() },
		{ "driver", readLine("/sys/module/ane/version") },
		{ "parameters", parameters },
		{ "kernel", kernelRelease() },
		{ "tainted", readLine("/proc/sys/kernel/tainted") },
		{ "compatible", compatible },
		{ "m1n1", chosenString("asahi,m1n1-stage2-version") },
		{ "os_firmware", chosenString("asahi,os-fw-version") },
		{ "container", deviceTreeIsHidden() || inContainer() },
	});
}

} // namespace anectl
