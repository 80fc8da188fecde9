// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The checks of "anectl doctor", and what they share.
#pragma once

#include "chip.h"
#include "diagnosis.h"
#include "distribution.h"
#include "machine.h"

namespace anectl
{

/// Each check may rely on all those before it having found no problem.
struct Examination {
	const DeviceTree tree = DeviceTree::live();
	const bool treeHidden = deviceTreeIsHidden();
	/// Then the files here, such as those under /lib and /var, are not the ones that count.
	const bool container = treeHidden || inContainer();
	const Distribution distribution = container ? Distribution() : Distribution::running();

	/// Any of these may stay empty where the tree is hidden.
	const Chip *chip = nullptr;
	const Node *engine = nullptr;
	/// The engine's folder in sysfs.
	std::string device;

	std::string node;
	bool haveModules = false;
};

inline Finding advise(Verdict verdict, const std::string &detail, const Remedy &remedy)
{
	return { verdict, detail + ". " + remedy.words, remedy.command };
}

inline Finding unseen(const std::string &what)
{
	return { Verdict::Unknown, "can't see " + what + " from this container" };
}

// check_install.cpp: what must be there before "anectl enable"
Finding checkChip(Examination &exam);
Finding checkPageSize(Examination &exam);
Finding checkKernel(Examination &exam);
Finding checkModule(Examination &exam);
Finding checkHeaders(Examination &exam);
Finding checkDkms(Examination &exam);
Finding checkSleep(Examination &exam);
Finding checkBootStub(Examination &exam);
Finding checkFirmware(Examination &exam);

// check_device.cpp: from the device tree to a node that opens
Finding checkBootGuard(Examination &exam);
Finding checkWiring(Examination &exam);
Finding checkOverlay(Examination &exam);
Finding checkDarts(Examination &exam);
Finding checkBinding(Examination &exam);
Finding checkPermission(Examination &exam);

// check_health.cpp: how the engine has fared
Finding checkBringUp(Examination &exam);
Finding checkEngine(Examination &exam);
Finding checkJobs(Examination &exam);

} // namespace anectl
