// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ane::model
{

constexpr uint64_t pageSize = 0x4000;

constexpr uint32_t bit(unsigned n)
{
	return 1U << n;
}

struct Range {
	uint64_t base = 0;
	uint64_t size = 0;

	uint64_t end() const { return base + size; }
	bool contains(uint64_t address) const { return address - base < size; }
};

enum class Family {
	M1,
	M2,
};

enum class DartKind {
	T8020,
	T6000,
	T8110,
};

enum class DomainRole {
	/// Shared with other devices, and on when Linux starts.
	Fabric,
	System,
	Cpu,
	/// Needed for a job, but not known to hold any of its state.
	Support,
	Compute,
};

struct Domain {
	std::string_view label;
	uint32_t offset;
	std::string_view parent;
	DomainRole role;
};

/// Offsets in the engine's aperture that all chips share.
namespace aperture
{
constexpr uint64_t size = 0x2000000;
constexpr uint64_t firstDart = 0x1800000;
constexpr uint64_t dartStride = 0x10000;
constexpr uint64_t dartSize = 0x4000;
constexpr unsigned darts = 3;
} // namespace aperture

struct Soc {
	std::string_view name;
	uint32_t id;
	Family family;
	uint64_t aperture;
	DartKind dart;
	unsigned iovaBits;
	std::array<DomainRole, aperture::darts> dartDomains;
	/// The first holds the engine's domains.
	std::vector<Range> syscons;
	/// The end of the first syscon's ordinary words. Beyond it only the engine's exist.
	uint32_t ordinaryWords;
	std::vector<Domain> domains;
	/// Windows that published trees name and that no driver may touch.
	std::vector<Range> forbidden;

	/// T8112 only: the window with the power gate, and the revision fuses.
	Range gateWindow{};
	Range fuses{};
	/// M2 only.
	uint64_t firmwareEntry = 0;
	uint64_t powerPage = 0;

	/// Throws EINVAL, naming the known chips.
	static const Soc &find(std::string_view name);

	bool isT8103() const { return id == 0x8103; }
	bool isT8112() const { return id == 0x8112; }
};

} // namespace ane::model
