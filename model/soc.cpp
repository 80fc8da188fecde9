// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "soc.h"

#include <ane/error.h>

#include <cerrno>
#include <string>

namespace ane::model
{

namespace
{

using enum DomainRole;

constexpr uint64_t secondDie = 0x2000000000;

Soc t8103()
{
	return {
		.name = "t8103",
		.id = 0x8103,
		.family = Family::M1,
		.aperture = 0x26a000000,
		.dart = DartKind::T8020,
		.iovaBits = 32,
		.dartDomains = { System, System, System },
		.syscons = { { 0x23b700000, 0x14000 }, { 0x23d280000, 0x4000 } },
		.ordinaryWords = 0x14000,
		.domains = {
			{ "ane_sys", 0x470, "", System },
			{ "ane_sys_cpu", 0xc000, "ane_sys", Cpu },
			{ "ane_base", 0xc008, "ane_sys_cpu", Support },
			{ "ane_set1", 0xc010, "ane_base", Compute },
			{ "ane_set2", 0xc018, "ane_base", Compute },
			{ "ane_set3", 0xc020, "ane_base", Compute },
			{ "ane_set4", 0xc028, "ane_base", Compute },
			{ "ane_set5", 0xc030, "ane_base", Compute },
		},
		.forbidden = {},
	};
}

Soc t600x(std::string_view name, uint32_t id)
{
	return {
		.name = name,
		.id = id,
		.family = Family::M1,
		.aperture = 0x284000000,
		.dart = DartKind::T6000,
		.iovaBits = 32,
		.dartDomains = { System, Cpu, Cpu },
		.syscons = {
			{ 0x28e080000, 0x1c000 },
			{ 0x28e580000, 0xc000 },
			{ 0x28e680000, 0xc000 },
			{ 0x292280000, 0x4000 },
		},
		.ordinaryWords = 0x4000,
		.domains = {
			{ "afr", 0x1e8, "", Fabric },
			{ "ane_sys", 0x268, "afr", System },
			{ "ane_sys_cpu", 0x2c8, "ane_sys", Cpu },
			{ "ane_set0", 0xc000, "ane_sys_cpu", Support },
			{ "ane_base", 0xc008, "ane_set0", Support },
			{ "ane_set1", 0xc010, "ane_base", Compute },
			{ "ane_set2", 0xc018, "ane_base", Compute },
			{ "ane_set3", 0xc020, "ane_base", Compute },
			{ "ane_set4", 0xc028, "ane_base", Compute },
		},
		// The clock control's "ptd" window, and the engine that is disabled in every Mac.
		.forbidden = { { 0x28e3c0000, 0x20000 }, { 0x508000000, aperture::size } },
	};
}

Soc t8112()
{
	return {
		.name = "t8112",
		.id = 0x8112,
		.family = Family::M2,
		.aperture = 0x26a000000,
		.dart = DartKind::T8110,
		.iovaBits = 36,
		.dartDomains = { System, System, System },
		.syscons = { { 0x23b700000, 0x18000 }, { 0x23d280000, 0x4000 } },
		.ordinaryWords = 0x18000,
		.domains = {
			{ "mmx", 0x368, "", Fabric },
			{ "ane_sys", 0x4a8, "mmx", System },
			{ "ane_sys_cpu", 0xc008, "ane_sys", Cpu },
			{ "ane_td", 0xc010, "ane_sys_cpu", Compute },
			{ "ane_base", 0xc018, "ane_td", Compute },
			{ "ane_set1", 0xc020, "ane_base", Compute },
			{ "ane_set2", 0xc028, "ane_set1", Compute },
			{ "ane_set3", 0xc030, "ane_set2", Compute },
			{ "ane_set4", 0xc038, "ane_set3", Compute },
		},
		.forbidden = {},
		.gateWindow = { 0x23b724000, 0x4000 },
		.fuses = { 0x23d2c8060, 8 },
		.firmwareEntry = 0x800000000,
		.powerPage = 0x23b70c000,
	};
}

Soc t602x(std::string_view name, uint32_t id)
{
	return {
		.name = name,
		.id = id,
		.family = Family::M2,
		.aperture = 0x284000000,
		.dart = DartKind::T8110,
		.iovaBits = 42,
		.dartDomains = { System, System, System },
		.syscons = {
			{ 0x28e080000, 0x8000 },
			{ 0x28e680000, 0x8000 },
			{ 0x290280000, 0xc000 },
			{ 0x29e280000, 0x4000 },
			{ 0x404e80000, 0x4000 },
		},
		.ordinaryWords = 0x8000,
		.domains = {
			{ "afnc0_lw0", 0x218, "", Fabric },
			{ "ane_sys", 0x260, "afnc0_lw0", System },
			{ "ane_cpu", 0x2e0, "ane_sys", Cpu },
			{ "ane_sys_mpm", 0x4000, "ane_sys", Support },
			{ "ane_td", 0x4008, "ane_sys", Compute },
			{ "ane_base", 0x4010, "ane_td", Compute },
			{ "ane_set1", 0x4018, "ane_base", Compute },
			{ "ane_set2", 0x4020, "ane_set1", Compute },
			{ "ane_set3", 0x4028, "ane_set2", Compute },
			{ "ane_set4", 0x4030, "ane_set3", Compute },
		},
		// The "set" window, which no working driver touches.
		.forbidden = { { 0x28e08c000, 0x4000 } },
		.firmwareEntry = 0x10000000000,
		.powerPage = 0x28e084000,
	};
}

/// The second die's engine has never run anything, so it has power words and nothing else.
Soc withSecondDie(Soc soc)
{
	const std::vector<Range> first = soc.syscons;
	for (const Range &syscon : first)
		soc.syscons.push_back({ syscon.base + secondDie, syscon.size });
	soc.forbidden.push_back({ soc.aperture + secondDie, aperture::size });
	return soc;
}

} // namespace

const Soc &Soc::find(std::string_view name)
{
	static const std::array all = {
		t8103(),
		t600x("t6000", 0x6000),
		t600x("t6001", 0x6001),
		withSecondDie(t600x("t6002", 0x6002)),
		t8112(),
		t602x("t6020", 0x6020),
		t602x("t6021", 0x6021),
		withSecondDie(t602x("t6022", 0x6022)),
	};

	std::string message = "unknown SoC '" + std::string(name) + "'; the model has";
	for (const Soc &soc : all) {
		if (soc.name == name)
			return soc;
		message.append(" ").append(soc.name);
	}
	throw Error(EINVAL, message);
}

} // namespace ane::model
