// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "coredump.h"

#include <ane/error.h>
#include <ane/text.h>
#include <ane/unique_fd.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <memory>

#include <dirent.h>
#include <fcntl.h>

namespace anectl
{
namespace
{

constexpr size_t largestDump = 1 << 20;
constexpr std::string_view blanks = " \t\r";

struct CloseDirectory {
	void operator()(DIR *directory) const { closedir(directory); }
};

std::string_view trimmed(std::string_view text)
{
	text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
	return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes the text up to the first of @p separators, and returns it.
std::string_view takeUntil(std::string_view &text, std::string_view separators)
{
	const std::string_view taken = text.substr(0, text.find_first_of(separators));
	text.remove_prefix(std::min(taken.size() + 1, text.size()));
	return taken;
}

std::optional<uint64_t> parseNumber(std::string_view word, int base)
{
	uint64_t value = 0;

	if (word.starts_with("0x")) {
		word.remove_prefix(2);
		base = 16;
	}
	const auto [stop, error] = std::from_chars(word.begin(), word.end(), value, base);
	if (error != std::errc() || stop != word.end())
		return {};
	return value;
}

std::optional<uint64_t> numberAfter(std::string_view prefix, std::string_view text)
{
	return text.starts_with(prefix) ? parseNumber(text.substr(prefix.size()), 10)
					: std::nullopt;
}

bool isOfAnEngine(const std::string &folder)
{
	std::array<char, PATH_MAX> target{};
	const std::string link = folder + "/failing_device";

	// A dump outlives the driver's binding, but the device's name stays.
	return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
	       std::string_view(target.data()).ends_with(".ane");
}

} // namespace

std::string Coredump::newest()
{
	const std::string root = "/sys/class/devcoredump/";
	const std::unique_ptr<DIR, CloseDirectory> directory(opendir(root.c_str()));
	std::optional<uint64_t> newest;

	while (const dirent *entry = directory ? readdir(directory.get()) : nullptr) {
		const std::optional<uint64_t> number = numberAfter("devcd", entry->d_name);
		if (number > newest && isOfAnEngine(root + entry->d_name))
			newest = number;
	}
	if (!newest)
		throw ane::Error(ENOENT,
				 "the kernel holds no dump of the engine. It keeps one for five "
				 "minutes after a job hangs or faults; to explain a saved one, "
				 "name its file");
	return fmt::format("{}devcd{}/data", root, *newest);
}

Coredump Coredump::read(const std::string &path)
{
	const std::string name = path == "-" ? "standard input" : ane::printable(path);
	const ane::UniqueFd fd(path == "-" ? dup(STDIN_FILENO)
					   : open(path.c_str(), O_RDONLY | O_CLOEXEC));
	if (!fd) {
		const int code = errno;
		if (code == EACCES && path.starts_with("/sys/"))
			throw ane::Error(code,
					 "only root may read " + name + ": run 'sudo anectl dump'");
		throw ane::Error::system(code, "can't open " + name);
	}

	std::string text(largestDump + 1, '\0');
	size_t size = 0;
	for (ssize_t got = 1; got != 0 && size < text.size();) {
		got = ::read(fd.get(), &text[size], text.size() - size);
		if (got >= 0) {
			size += static_cast<size_t>(got);
		} else if (!ane::mayRetry(fd.get(), POLLIN)) {
			const int code = errno;
			throw ane::Error::system(code, "can't read " + name);
		}
	}
	if (size > largestDump)
		throw ane::Error(E2BIG,
				 name + " is not a dump of the engine: it is larger than 1 MiB");
	return { name, std::string_view(text).substr(0, size) };
}

/// A dump may come by way of a bug report, so blank lines, indents, carriage returns and a byte
/// order mark are all passed over.
Coredump::Coredump(std::string name, std::string_view text) : name_(std::move(name))
{
	constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";

	if (text.starts_with(byteOrderMark))
		text.remove_prefix(byteOrderMark.size());
	while (!text.empty()) {
		std::string_view line = trimmed(takeUntil(text, "\r\n"));
		const bool keyed = line.find(':') != std::string_view::npos;
		const std::string_view key = trimmed(takeUntil(line, ":"));
		if (keyed && (!lines_.empty() || key == "ane-coredump"))
			lines_.push_back({ std::string(key), std::string(trimmed(line)) });
	}

	if (lines_.empty())
		throw ane::Error(EINVAL, name_ + " is not a dump of the engine: it has no line "
						 "'ane-coredump: 1'. Those are in "
						 "/sys/class/devcoredump/*/data");
	if (lines_.front().value != "1")
		throw ane::Error(
			EINVAL, fmt::format("{} is a dump of version '{}': it needs a newer anectl",
					    name_, ane::printable(lines_.front().value)));
	if (!this->text("cause"))
		throw ane::Error(EINVAL, name_ + " is cut short: it has no 'cause' line");
	dropGuessedTask();
}

/// An M2 never says how far a job got, and yet the first drivers named task 0.
void Coredump::dropGuessedTask()
{
	const std::string chip = text("chip").value_or("");
	const bool faulted = text("cause") == "fault";

	if (chip != "t8112" && !chip.starts_with("t602"))
		return;
	std::erase_if(lines_, [faulted](const Line &line) {
		return line.key == "task" || line.key == "task-address" ||
		       (line.key == "address" && !faulted);
	});
}

std::optional<std::string> Coredump::text(std::string_view key) const
{
	const auto line = std::ranges::find(lines_, key, &Line::key);
	return line != lines_.end() ? std::optional(line->value) : std::nullopt;
}

std::vector<uint64_t> Coredump::numbers(const Line &line, int base, size_t count) const
{
	std::vector<uint64_t> values;
	bool wellFormed = true;

	for (std::string_view rest = line.value; !rest.empty(); rest = trimmed(rest)) {
		const std::optional<uint64_t> value = parseNumber(takeUntil(rest, blanks), base);
		wellFormed = wellFormed && value;
		values.push_back(value.value_or(0));
	}
	if (!wellFormed || (count != 0 && values.size() != count))
		throw ane::Error(EINVAL, fmt::format("{} is damaged: its line '{}' should hold {}",
						     name_, ane::printable(line.key),
						     count == 1 ? "a number" : "numbers"));
	return values;
}

std::optional<uint64_t> Coredump::number(std::string_view key) const
{
	const auto line = std::ranges::find(lines_, key, &Line::key);
	return line != lines_.end() ? std::optional(numbers(*line, 10, 1)[0]) : std::nullopt;
}

std::vector<Coredump::Tile> Coredump::tiles() const
{
	std::vector<Tile> result;

	for (const Line &line : lines_) {
		if (const std::optional<uint64_t> index = numberAfter("tile-", line.key)) {
			const std::vector<uint64_t> values = numbers(line, 16, 2);
			result.push_back({ static_cast<unsigned>(*index), values[0], values[1] });
		}
	}
	return result;
}

std::vector<uint32_t> Coredump::taskWords() const
{
	const auto line = std::ranges::find(lines_, "task-words", &Line::key);
	if (line == lines_.end())
		return {};
	const std::vector<uint64_t> values = numbers(*line, 16);
	return { values.begin(), values.end() };
}

} // namespace anectl
