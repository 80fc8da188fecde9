// SPDX-License-Identifier: GPL-2.0-only OR MIT
// How a command of anectl declares itself. Only main.cpp knows the argument parser.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace anectl
{

enum ExitStatus : int {
	Success = 0,
	Failure = 1,
	WrongUsage = 2,
};

/// A mistake in the command line that only the command itself can see.
class UsageError : public std::runtime_error
{
public:
	using std::runtime_error::runtime_error;
};

/// A list may have taken the argument, so the line is tried again with one value for each.
class MissingArgument final : public UsageError
{
public:
	using UsageError::UsageError;
};

/// Ties a command's members to its command line. `names` is "--sim" or "-o,--output", and
/// `label` stands for the value in the help. A member keeps its value if the option is absent.
class Options
{
public:
	virtual void flag(const char *names, bool &value, const char *help) = 0;
	virtual void text(const char *names, const char *label, std::string &value,
			  const char *help) = 0;
	/// An option that repeats, or takes several values.
	virtual void list(const char *names, const char *label, std::vector<std::string> &values,
			  const char *help) = 0;
	virtual void number(const char *names, const char *label, uint32_t &value, uint32_t least,
			    uint32_t most, const char *help) = 0;
	virtual void argument(const char *label, std::string &value, const char *help) = 0;
	virtual void optionalArgument(const char *label, std::string &value, const char *help) = 0;
	/// Text for the end of the help, such as examples.
	virtual void footer(const char *text) = 0;

	void json(bool &value) { flag("--json", value, "Print JSON"); }

protected:
	~Options() = default;
};

/// Every command is constructed and declared at each start, so both must be cheap.
class Command
{
public:
	virtual ~Command() = default;

	virtual void declare(Options &options) = 0;

	/// An exception is printed as "anectl: what". UsageError exits with 2, any other with 1.
	virtual ExitStatus run() = 0;
};

struct CommandEntry {
	/// "run", or "dt merge" after an entry for the group "dt".
	const char *name;
	const char *summary;
	/// Null for a group.
	std::unique_ptr<Command> (*make)();
};

std::span<const CommandEntry> commands();

} // namespace anectl
