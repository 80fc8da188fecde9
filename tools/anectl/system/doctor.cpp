// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl doctor
#include "diagnosis.h"

#include <command.h>

#include <ane/text.h>

#include <fmt/format.h>

namespace anectl
{
namespace
{

void printDiagnosis(const Diagnosis &diagnosis)
{
	const Finding *worst = nullptr;
	for (const Finding &finding : diagnosis.findings) {
		fmt::print("{:8} {:11} {}\n", toString(finding.verdict), finding.check,
			   ane::printable(finding.detail));
		if (finding.verdict >= Verdict::Warning)
			worst = &finding;
	}

	const bool partial = diagnosis.has(Verdict::Unknown);
	if (!worst)
		fmt::print("\n{} 'anectl smoke' runs programs with known answers.\n",
			   partial ? "All that this container shows is right."
				   : "Nothing is wrong.");
	else if (!diagnosis.problem())
		fmt::print("\nThe engine can run jobs, but see the warning above.\n");
	if (worst && !worst->fix.empty())
		fmt::print("\nRun{}: {}\n", partial ? " on the host" : "",
			   ane::printable(worst->fix));
}

class Doctor final : public Command
{
public:
	void declare(Options &options) override
	{
		options.json(json_);
		options.footer(
			"It changes nothing and needs no root. The JSON holds no personal data, "
			"so you can\nattach it to a bug report.");
	}

	ExitStatus run() override
	{
		const Diagnosis diagnosis = diagnose();
		if (json_)
			diagnosis.toJson().print();
		else
			printDiagnosis(diagnosis);
		return diagnosis.problem() ? Failure : Success;
	}

private:
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeDoctor()
{
	return std::make_unique<Doctor>();
}

} // namespace anectl
