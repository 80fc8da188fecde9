// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A device tree in memory, in the form that the overlay module's grafting code works on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Its name is the kernel's, by which ane_graft.c knows it.
struct device_node { // NOLINT(readability-identifier-naming)
	struct Property {
		std::string name;
		std::string value;
	};

	std::string name;
	device_node *parent = nullptr;
	std::vector<Property> properties;
	std::vector<std::unique_ptr<device_node>> children;

	/// Null if there is none.
	const std::string *find(std::string_view property) const;
	const device_node *child(std::string_view childName) const;

	std::vector<uint32_t> cells(std::string_view property) const;
	std::vector<std::string> strings(std::string_view property) const;
	/// 0 if it has none.
	uint32_t phandle() const;
	bool enabled() const;
	std::string path() const;

	void set(std::string_view property, std::string_view value);
	device_node &addChild(std::string_view childName);
};

namespace anectl
{

using Node = device_node;

struct Changes {
	int added = 0;
	int enabled = 0;

	bool any() const { return added != 0 || enabled != 0; }
};

class DeviceTree
{
public:
	static constexpr size_t maxSize = size_t{ 16 } << 20;
	static constexpr const char *liveFolder = "/sys/firmware/devicetree/base";

	/// From a flattened tree. Errors do not name the file.
	static DeviceTree parse(std::string_view blob);

	/// The running kernel's, by default down to the power states. Empty if it has none.
	static DeviceTree live(int depth = 3);

	std::string flatten() const;

	const Node &root() const { return *root_; }
	const Node *findPhandle(uint32_t phandle) const;

	/// The first die's Neural Engine, enabled or not. Null if there is none.
	const Node *engine() const;

	/// Throws if a phandle is used twice, or a reference of a kind that we add leads nowhere.
	void checkReferences() const;

	/// Why addEngine() would refuse this tree, which is of one of our chips.
	std::optional<std::string> refusal() const;

	/// Does to this tree what loading ane_overlay.ko does to the kernel's.
	Changes addEngine();

private:
	std::unique_ptr<Node> root_ = std::make_unique<Node>();
	/// Address and size.
	std::vector<std::pair<uint64_t, uint64_t>> reservations_;
	uint32_t bootCpu_ = 0;
};

} // namespace anectl
