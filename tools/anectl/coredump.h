// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The text that the driver leaves after a failed job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anectl
{

class Coredump
{
public:
	struct Tile {
		unsigned index;
		uint64_t address;
		uint64_t size;
	};

	struct Line {
		std::string key;
		std::string value;
	};

	/// "-" is standard input. Throws ane::Error for anything but a dump of ours.
	static Coredump read(const std::string &path);

	/// The path of the newest dump of an engine that the kernel holds.
	static std::string newest();

	const std::vector<Line> &lines() const { return lines_; }
	std::optional<std::string> text(std::string_view key) const;
	std::optional<uint64_t> number(std::string_view key) const;
	std::vector<Tile> tiles() const;
	std::vector<uint32_t> taskWords() const;

private:
	Coredump(std::string name, std::string_view text);

	void dropGuessedTask();
	std::vector<uint64_t> numbers(const Line &line, int base, size_t count = 0) const;

	std::string name_;
	std::vector<Line> lines_;
};

} // namespace anectl
