// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "history.h"

namespace anectl::bringup
{

/// Decides what of the machine's own words may go into a report.
class Privacy
{
public:
	/// @p secrets gives each word to remove, and what to put in its place.
	explicit Privacy(std::map<std::string, std::string> secrets) : secrets_(std::move(secrets))
	{
	}

	/// With its serial number, its host name and the names of its users.
	static Privacy ofThisMachine();

	/// Without those words, and without the names of home folders.
	std::string clean(std::string text) const;
	/// The same for each string value of a JSON text.
	std::string cleanJson(const std::string &text) const;

	/// From a record of /dev/kmsg. Nothing unless it is about the engine, its DARTs or its
	/// power, or is the bones of an oops or a warning. No process is named in it.
	std::optional<std::string> kernelLine(std::string_view record) const;

	/// Without the process, and without the words of a task that is not one of ours.
	static Lines dump(const std::string &text);

private:
	std::map<std::string, std::string> secrets_;
};

/// Whether a line from Privacy::kernelLine() begins an oops or a warning.
bool isSplat(const std::string &line);

} // namespace anectl::bringup
