// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/unique_fd.h>

#include <string>
#include <vector>

namespace ane
{

/// An open accel node whose driver is named "ane".
struct Node {
	static Node open(const std::string &path);
	static Node find(unsigned index);
	static std::vector<std::string> paths();

	std::string path;
	UniqueFd fd;
};

} // namespace ane
