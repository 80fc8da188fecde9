// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "privacy.h"

#include <host.h>
#include <tree.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <sstream>

#include <pwd.h>
#include <regex.h>
#include <unistd.h>

namespace anectl::bringup
{
namespace
{

class Pattern
{
public:
	explicit Pattern(const std::string &expression)
	{
		regcomp(&compiled_, expression.c_str(), REG_EXTENDED);
	}
	Pattern(const Pattern &) = delete;
	Pattern &operator=(const Pattern &) = delete;
	~Pattern() { regfree(&compiled_); }

	bool foundIn(const std::string &text) const
	{
		return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
	}

	/// Replaces what the first group matches, each time.
	void replace(std::string &text, std::string_view with) const
	{
		std::array<regmatch_t, 2> match{};

		for (size_t at = 0; regexec(&compiled_, text.c_str() + at, match.size(),
					    match.data(), at ? REG_NOTBOL : 0) == 0;
		     at += match[1].rm_so + with.size())
			text.replace(at + match[1].rm_so, match[1].rm_eo - match[1].rm_so, with);
	}

private:
	regex_t compiled_{};
};

constexpr std::string_view splatStart =
	"^(WARNING: |BUG: |UBSAN: |kernel BUG|Internal error|Unable to handle|SError)";

/// A shorter name would tell nothing, and is a word in many a sentence.
constexpr size_t shortestSecret = 3;
constexpr uid_t firstHumanUid = 1000;
constexpr uid_t lastHumanUid = 60000;

void replaceWord(std::string &text, const std::string &word, const std::string &with)
{
	const auto inWord = [&](size_t at) {
		return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at]));
	};

	for (size_t at = 0; (at = text.find(word, at)) != std::string::npos; at++) {
		if (!inWord(at - 1) && !inWord(at + word.size())) {
			text.replace(at, word.size(), with);
			at += with.size() - 1;
		}
	}
}

} // namespace

Privacy Privacy::ofThisMachine()
{
	std::map<std::string, std::string> secrets;
	std::array<char, HOST_NAME_MAX + 1> name{};

	gethostname(name.data(), name.size() - 1);
	const std::string host = name.data();
	secrets[host] = secrets[host.substr(0, host.find('.'))] = "<host>";
	secrets[readLine(DeviceTree::liveFolder + std::string("/serial-number")).value_or("")] =
		"<serial>";
	while (const passwd *user = getpwent())
		if (user->pw_uid >= firstHumanUid && user->pw_uid <= lastHumanUid)
			secrets[user->pw_name] = "<user>";
	endpwent();
	for (const char *variable : { "SUDO_USER", "DOAS_USER", "LOGNAME" })
		if (const char *user = getenv(variable))
			secrets[user] = "<user>";

	std::erase_if(secrets, [](const auto &secret) {
		return secret.first.size() < shortestSecret || secret.first == "root";
	});
	return Privacy(std::move(secrets));
}

std::string Privacy::clean(std::string text) const
{
	static const Pattern home("/home/([^/[:space:]'\"]+)");

	// A longer name sorts after one that it begins with, and must go first.
	for (auto secret = secrets_.rbegin(); secret != secrets_.rend(); ++secret)
		replaceWord(text, secret->first, secret->second);
	home.replace(text, "<user>");
	return text;
}

std::string Privacy::cleanJson(const std::string &text) const
{
	using Tree = nlohmann::ordered_json;

	return Tree::parse(text,
			   [&](int, Tree::parse_event_t event, Tree &value) {
				   if (event == Tree::parse_event_t::value && value.is_string())
					   value = clean(value);
				   return true;
			   })
		.dump();
}

std::optional<std::string> Privacy::kernelLine(std::string_view record) const
{
	static const Pattern wanted(
		"^(ane|ane_overlay|apple-dart|apple-pmgr-pwrstate)[ :]|"
		"^platform [0-9a-f]+\\.(ane|iommu):|^\\[drm\\] Initialized ane |"
		"^OF: (overlay|changeset)|^PM: (suspend|genpd)|"
		"^Call trace:|^ *((pc|lr) : )?[[:alnum:]_.]+\\+0x[0-9a-f]+/0x|" +
		std::string(splatStart));
	static const Pattern job(" job [0-9]+ of (.*\\[[0-9]+\\]) failed");
	static const Pattern splatsTask("^(WARNING|BUG): ");
	static const Pattern taskAtEnd(
		"(CPU#[0-9]+.*|while atomic.*| in (task|process) .*| \\[[0-9]+\\] code.*)$");
	constexpr unsigned firstUserPriority = 8;
	const size_t start = record.find(';') + 1;
	std::string text(record.substr(start, record.find('\n') - start));
	unsigned priority = 0;
	unsigned long long microseconds = 0;

	if (std::sscanf(std::string(record).c_str(), "%u,%*u,%llu", &priority, &microseconds) !=
		    2 ||
	    priority >= firstUserPriority || !wanted.foundIn(text))
		return {};
	job.replace(text, "<process>");
	if (splatsTask.foundIn(text))
		taskAtEnd.replace(text, " <process>");
	return fmt::format("<{}>[{:.6f}] {}", priority, static_cast<double>(microseconds) / 1e6,
			   clean(text));
}

Lines Privacy::dump(const std::string &text)
{
	static const Pattern ours("\nprocess: (anectl|ane_interface|ane_jobs)\n");
	const bool ourTask = ours.foundIn(text);
	std::istringstream stream(text);
	Lines lines;

	for (std::string line; std::getline(stream, line);)
		if (!line.starts_with("process:") && !line.starts_with("pid:") &&
		    (ourTask || !line.starts_with("task-words:")))
			lines.push_back(line);
	return lines;
}

bool isSplat(const std::string &line)
{
	static const Pattern start{ std::string(splatStart) };

	return start.foundIn(line.substr(line.find(' ') + 1));
}

} // namespace anectl::bringup
