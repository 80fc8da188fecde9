// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What anectl knows of each chip before a driver can tell it.
#pragma once

#include "tree.h"

#include <string>
#include <string_view>

namespace anectl
{

/// An image from the restore archive of macOS 13.5 (22G74), the only one that the driver knows.
struct Firmware {
	const char *stem;
	const char *sha256;

	/// As the kernel asks for it.
	std::string name() const { return std::string("apple/ane/") + stem + ".macho"; }
	std::string member() const { return std::string("Firmware/ane/") + stem + ".im4p"; }
};

struct Chip {
	/// As in the root's compatible, such as "t8103".
	const char *id;
	const char *name;
	/// Whether any Linux driver has a checked result on record from this chip.
	bool proven;
	/// Null for the M1 family, which needs none.
	const Firmware *firmware = nullptr;
	bool restartsByDefault = false;

	/// Null if it is not one of ours.
	static const Chip *find(std::string_view id);
	static const Chip *of(const DeviceTree &tree);

	/// "t8103, t6000, ..."
	static std::string allIds();
	/// Such as "M1 (t8103)".
	std::string title() const { return std::string(name) + " (" + id + ")"; }
};

} // namespace anectl
