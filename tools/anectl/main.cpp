// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The command line. This is the one file that includes CLI11, which is slow to compile.
#include "command.h"

#include <ane/text.h>
#include <ane/version.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>

namespace anectl
{
namespace
{

/// How many of the words after it an option like -i takes.
enum class Lists {
	Greedy,
	OneValue,
};

class ParserOptions final : public Options
{
public:
	ParserOptions(CLI::App &app, Lists lists) : app_(app), lists_(lists) {}

	void flag(const char *names, bool &value, const char *help) override
	{
		app_.add_flag_callback(
			names, [&value] { value = true; }, help);
	}

	void text(const char *names, const char *label, std::string &value,
		  const char *help) override
	{
		addText(names, value, help)->type_name(label);
	}

	void list(const char *names, const char *label, std::vector<std::string> &values,
		  const char *help) override
	{
		auto store = [&values](const CLI::results_t &results) {
			values = results;
			return true;
		};
		app_.add_option(names, CLI::callback_t(store), std::string(help))
			->type_name(label)
			->expected(1, -1)
			->allow_extra_args(lists_ == Lists::Greedy);
	}

	void number(const char *names, const char *label, uint32_t &value, uint32_t least,
		    uint32_t most, const char *help) override
	{
		auto store = [=, &value](const CLI::results_t &results) {
			const std::string &word = results.front();
			const char *end = word.data() + word.size();
			const auto [stop, error] = std::from_chars(word.data(), end, value);
			if (error != std::errc() || stop != end || value < least || value > most)
				throw UsageError(fmt::format(
					"{} takes a whole number from {} to {}, not '{}'", names,
					least, most, word));
			return true;
		};
		app_.add_option(names, CLI::callback_t(store), std::string(help))->type_name(label);
	}

	void argument(const char *label, std::string &value, const char *help) override
	{
		addText(label, value, help)->required();
	}

	void optionalArgument(const char *label, std::string &value, const char *help) override
	{
		addText(label, value, help);
	}

	void footer(const char *text) override { app_.footer(text); }

private:
	CLI::Option *addText(const char *names, std::string &value, const char *help)
	{
		auto store = [&value](const CLI::results_t &results) {
			value = results.front();
			return true;
		};
		return app_.add_option(names, CLI::callback_t(store), std::string(help));
	}

	CLI::App &app_;
	Lists lists_;
};

class CommandLine
{
public:
	explicit CommandLine(Lists lists)
	{
		app_.set_version_flag("--version", std::string("anectl ") + ane::version());
		app_.require_subcommand(0, 1);
		app_.footer("'anectl COMMAND --help' explains a command, and 'man anectl' all of "
			    "them.");
		for (const CommandEntry &entry : commands())
			add(entry, lists);
	}

	ExitStatus run(std::vector<std::string> words)
	{
		if (!words.empty() && words.front() == "help") {
			words.erase(words.begin());
			words.emplace_back("--help");
		}
		try {
			app_.parse(std::vector(words.rbegin(), words.rend()));
		} catch (const CLI::Success &request) {
			app_.exit(request);
			return Success;
		} catch (const CLI::RequiredError &error) {
			throw MissingArgument(error.what());
		} catch (const CLI::ParseError &error) {
			throw UsageError(error.what());
		}
		for (const auto &[app, command] : commands_)
			if (app->parsed())
				return command->run();

		const CLI::App *group =
			app_.get_subcommands().empty() ? &app_ : app_.get_subcommands()[0];
		fmt::print(stderr, "{}", group->help(group == &app_ ? "" : "anectl"));
		return WrongUsage;
	}

	/// The words that name the command, as far as they were parsed.
	std::string chosen() const
	{
		std::string words = "anectl";
		for (const CLI::App *app = &app_; !app->get_subcommands().empty();) {
			app = app->get_subcommands().front();
			words += " " + app->get_name();
		}
		return words;
	}

private:
	void add(const CommandEntry &entry, Lists lists)
	{
		std::string name = entry.name;
		CLI::App *parent = &app_;
		if (const size_t space = name.find(' '); space != std::string::npos) {
			parent = app_.get_subcommand(name.substr(0, space));
			name.erase(0, space + 1);
		}
		CLI::App *app = parent->add_subcommand(name, entry.summary);
		app->group("Commands")->footer("");
		if (!entry.make)
			return;
		ParserOptions options(*app, lists);
		commands_.emplace_back(app, entry.make()).second->declare(options);
	}

	CLI::App app_{ "Compile, run and examine networks for the Apple Neural Engine", "anectl" };
	std::vector<std::pair<CLI::App *, std::unique_ptr<Command>>> commands_;
};

/// A message may quote a file or an argument, which must not steer the terminal.
void complain(std::string_view message)
{
	std::fflush(stdout);
	std::string text;
	for (size_t end = 0; end != std::string_view::npos; message.remove_prefix(end + 1)) {
		end = message.find('\n');
		text += ane::printable(message.substr(0, end)) + '\n';
	}
	std::fputs(("anectl: " + text).c_str(), stderr);
}

} // namespace
} // namespace anectl

int main(int argc, char **argv)
{
	using namespace anectl;

	std::unique_ptr<CommandLine> line;
	try {
		auto run = [&](Lists lists) {
			line = std::make_unique<CommandLine>(lists);
			return line->run({ argv + std::min(argc, 1), argv + argc });
		};
		ExitStatus status = Failure;
		try {
			status = run(Lists::Greedy);
		} catch (const MissingArgument &) {
			// In "-i a.npy add.hwx -o b.npy", -i has taken the program too.
			status = run(Lists::OneValue);
		}
		if (std::fflush(stdout) == 0 && !std::ferror(stdout))
			return status;
		complain(std::string("can't write to standard output: ") + std::strerror(errno));
	} catch (const UsageError &error) {
		complain(std::string(error.what()) + "\nTry '" + line->chosen() + " --help'.");
		return WrongUsage;
	} catch (const std::bad_alloc &) {
		complain("out of memory");
	} catch (const std::exception &error) {
		complain(error.what());
	}
	return Failure;
}
