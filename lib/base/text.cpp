// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/text.h>

#include <array>
#include <cstdint>

#include <fmt/format.h>

namespace ane
{

namespace
{

struct Character {
	char32_t code = 0;
	/// 0 if the text does not start with well-formed UTF-8.
	size_t size = 0;
};

Character firstCharacter(std::string_view text)
{
	constexpr std::array<char32_t, 5> smallest{ 0, 0, 0x80, 0x800, 0x10000 };
	const auto lead = static_cast<uint8_t>(text.front());

	if (lead < 0x80)
		return { lead, 1 };

	const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	if (lead < 0xc0 || lead > 0xf4 || size > text.size())
		return {};

	char32_t code = lead & (0x7fU >> size);
	for (const char next : text.substr(1, size - 1)) {
		if ((next & 0xc0) != 0x80)
			return {};
		code = code << 6 | (next & 0x3f);
	}
	if (code < smallest.at(size) || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return {};
	return { code, size };
}

bool steersTerminal(char32_t code)
{
	const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
	const bool breaksOrReorders = code == 0x61c || code == 0x200e || code == 0x200f ||
				      (code >= 0x2028 && code <= 0x202e) ||
				      (code >= 0x2066 && code <= 0x2069);

	return control || breaksOrReorders;
}

} // namespace

std::string printable(std::string_view text)
{
	std::string result;

	while (!text.empty()) {
		const Character next = firstCharacter(text);

		if (next.size && !steersTerminal(next.code)) {
			result += text.substr(0, next.size);
			text.remove_prefix(next.size);
		} else {
			result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
			text.remove_prefix(1);
		}
	}
	return result;
}

std::string validUtf8(std::string_view text)
{
	std::string result;

	while (!text.empty()) {
		const size_t size = firstCharacter(text).size;

		result += size ? text.substr(0, size) : "\xef\xbf\xbd";
		text.remove_prefix(size ? size : 1);
	}
	return result;
}

} // namespace ane
