// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "chip.h"

#include <array>

namespace anectl
{
namespace
{

constexpr Firmware selene = { "t602x_ane0_fw_selene_rc4x",
			      "a9c4b771294a6b115624d9480a6248d0899a1681a575e865070b87a3248427bc" };
constexpr Firmware bia = { "h14_ane_fw_bia_j4xx",
			   "af587dfa96b1e01d2b2e0f9f776e5dbefebb44c7968b86fff7d2b19c4cbef0dd" };

constexpr auto chips = std::to_array<Chip>({
	{ .id = "t8103", .name = "M1", .proven = true },
	{ .id = "t6000", .name = "M1 Pro", .proven = true },
	{ .id = "t6001", .name = "M1 Max", .proven = true },
	{ .id = "t6002", .name = "M1 Ultra", .proven = true },
	{ .id = "t8112",
	  .name = "M2",
	  .proven = false,
	  .firmware = &bia,
	  .restartsByDefault = true },
	{ .id = "t6020", .name = "M2 Pro", .proven = true, .firmware = &selene },
	{ .id = "t6021", .name = "M2 Max", .proven = true, .firmware = &selene },
	{ .id = "t6022", .name = "M2 Ultra", .proven = true, .firmware = &selene },
});

} // namespace

const Chip *Chip::find(std::string_view id)
{
	for (const Chip &chip : chips)
		if (id == chip.id)
			return &chip;
	return nullptr;
}

const Chip *Chip::of(const DeviceTree &tree)
{
	for (const std::string &compatible : tree.root().strings("compatible"))
		for (const Chip &chip : chips)
			if (compatible == std::string("apple,") + chip.id)
				return &chip;
	return nullptr;
}

std::string Chip::allIds()
{
	std::string ids;
	for (const Chip &chip : chips)
		ids += (ids.empty() ? "" : ", ") + std::string(chip.id);
	return ids;
}

} // namespace anectl
