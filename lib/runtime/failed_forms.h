// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The forms that failed on this machine's engine. `anectl bringup` keeps the list.
#pragma once

#include <ane/device.h>

namespace ane
{

inline constexpr const char *failedFormsPath = "/var/lib/ane/failed-forms";

struct FailedForm {
	std::string name;
	Evidence evidence = Evidence::Inferred;
	/// The step of bring-up that must pass.
	std::string step;
	/// Such as "gave a wrong result".
	std::string what;

	/// Whatever failed at well-proven sizes is not trusted at less proven ones.
	bool covers(const FormUse &use) const
	{
		return use.name == name && use.evidence >= evidence;
	}

	bool operator==(const FailedForm &) const = default;
};

/// Empty if there is no such file. A file that can't be read or understood is an error.
std::vector<FailedForm> readFailedForms(const std::string &path = failedFormsPath);
std::string encodeFailedForms(std::span<const FailedForm> forms);

/// Throws EPERM, naming the form, if the model uses one of these.
void refuseFailedForms(const Model &model, std::span<const FailedForm> forms);
/// The same by this machine's list, unless the device is simulated.
void refuseFailedForms(const Model &model, const DeviceInfo &device);

/// From now on this process ignores the machine's list, as bring-up must to try a form.
void ignoreFailedForms();

} // namespace ane
