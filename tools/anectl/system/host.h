// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Files and processes of the machine that anectl runs on.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anectl
{

bool exists(const std::string &path);

/// The whole file, which may be a pipe. Throws if it has more than @p limit bytes.
std::string readFile(const std::string &path, size_t limit);

/// The first line or string of a small file, as in sysfs. Nothing if it can't be read.
std::optional<std::string> readLine(const std::string &path);

/// Sorted names. Empty if the folder can't be read.
std::vector<std::string> listFolder(const std::string &path);

/// Without symbolic links. Empty if there is no such file.
std::string realPath(const std::string &path);

void makeFolders(const std::string &path);

/// These two return once the change would survive a loss of power.
void writeDurably(const std::string &path, std::string_view content);
void removeDurably(const std::string &path);

struct Process {
	std::vector<std::string> arguments;
	std::string_view input = {};
	/// Let it write its messages to our standard error, and not into Outcome::output.
	bool showErrors = false;
};

struct Outcome {
	/// 127 if the program is not installed, and 128 plus the number of a signal.
	int status = 0;
	std::string output;

	bool succeeded() const { return status == 0; }
	bool notInstalled() const { return status == 127; }
};

/// Runs a program, with no shell. It is looked for in PATH, and then in the sbin folders.
Outcome execute(const Process &process);

/// The same, but a failure is thrown, with what the program said.
void mustExecute(const std::vector<std::string> &arguments);

/// For a command that we print: in quotes, if a shell would make anything else of it.
std::string shellWord(std::string_view text);

void requireRoot(std::string_view command);

} // namespace anectl
