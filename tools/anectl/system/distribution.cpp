// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "distribution.h"

#include "host.h"
#include "machine.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace anectl
{

Distribution Distribution::running()
{
	std::ifstream file(exists("/etc/os-release") ? "/etc/os-release" : "/usr/lib/os-release");
	for (std::string line; std::getline(file, line);) {
		if (!line.starts_with("ID=") && !line.starts_with("ID_LIKE="))
			continue;
		std::replace_if(
			line.begin(), line.end(), [](char c) { return c == '"' || c == '\''; },
			' ');
		std::istringstream names(line.substr(line.find('=') + 1));
		for (std::string name; names >> name;) {
			if (name == "fedora" || name == "fedora-asahi-remix")
				return Distribution(Family::Fedora);
			if (name == "arch" || name == "archarm")
				return Distribution(Family::Arch);
			if (name == "debian" || name == "ubuntu")
				return Distribution(Family::Debian);
		}
	}
	return {};
}

Remedy Distribution::installHeaders() const
{
	const std::string words = "Install the headers of exactly this kernel";
	const std::string orUpgrade =
		words +
		". If they are no longer offered, upgrade the whole system and reboot first";

	switch (family_) {
	case Family::Fedora:
		return { orUpgrade, "sudo dnf install \"kernel-devel-uname-r = $(uname -r)\"" };
	case Family::Debian:
		return { orUpgrade, "sudo apt install linux-headers-$(uname -r)" };
	case Family::Arch: {
		const std::string kernel =
			readLine(modulesFolder() + "/pkgbase").value_or("linux-asahi");
		return {
			"Install them with a whole upgrade, and reboot if that brings a new kernel",
			"sudo pacman -Syu " + shellWord(kernel + "-headers")
		};
	}
	case Family::Other:
		break;
	}
	return { orUpgrade };
}

Remedy Distribution::installLargePageKernel() const
{
	const std::string words =
		"Boot your distribution's kernel for Apple silicon, with all of its modules";

	// Debian's and Ubuntu's own kernels lack drivers that a Mac needs, and others' names vary.
	if (family_ == Family::Fedora)
		return { words, "sudo dnf install kernel-16k && sudo reboot" };
	if (family_ == Family::Arch)
		return { words, "sudo pacman -Syu linux-asahi linux-asahi-headers && sudo reboot" };
	return { words };
}

Remedy Distribution::upgrade() const
{
	const std::string words = "Upgrade the whole system, and reboot";

	switch (family_) {
	case Family::Fedora:
		return { words, "sudo dnf upgrade --refresh && sudo reboot" };
	case Family::Debian:
		return { words, "sudo apt update && sudo apt full-upgrade && sudo reboot" };
	case Family::Arch:
		return { words, "sudo pacman -Syu && sudo reboot" };
	case Family::Other:
		break;
	}
	return { words };
}

} // namespace anectl
