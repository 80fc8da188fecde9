// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What to tell the user of each distribution. No command here installs part of a kernel: a kernel
// without its modules boots with no Wi-Fi.
#pragma once

#include <string>

namespace anectl
{

struct Remedy {
	/// A sentence that holds anywhere.
	std::string words;
	/// Empty if we know of none for this distribution.
	std::string command = {};
};

class Distribution
{
public:
	/// One that we know nothing of.
	Distribution() = default;
	/// By os-release, so that a package manager that is merely installed does not count.
	static Distribution running();

	Remedy installHeaders() const;
	Remedy installLargePageKernel() const;
	Remedy upgrade() const;

private:
	enum class Family {
		Other,
		Fedora,
		Arch,
		Debian
	};

	explicit Distribution(Family family) : family_(family) {}

	Family family_ = Family::Other;
};

} // namespace anectl
