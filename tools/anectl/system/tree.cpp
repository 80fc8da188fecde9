// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tree.h"

#include "host.h"

#include <ane/error.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_map>

#include <sys/stat.h>

extern "C" {
#include <ane_graft.h>
#include <libfdt.h>
}

namespace
{

template <typename Visit>
void forEachNode(device_node &node, const Visit &visit)
{
	visit(node);
	for (const auto &child : node.children)
		forEachNode(*child, visit);
}

} // namespace

const std::string *device_node::find(std::string_view property) const
{
	for (const Property &candidate : properties)
		if (candidate.name == property)
			return &candidate.value;
	return nullptr;
}

const device_node *device_node::child(std::string_view childName) const
{
	for (const auto &candidate : children)
		if (candidate->name == childName)
			return candidate.get();
	return nullptr;
}

std::vector<uint32_t> device_node::cells(std::string_view property) const
{
	const std::string *value = find(property);
	std::vector<uint32_t> result(value ? value->size() / sizeof(fdt32_t) : 0);
	for (size_t i = 0; i < result.size(); i++) {
		fdt32_t cell = 0;
		std::memcpy(&cell, value->data() + i * sizeof(cell), sizeof(cell));
		result[i] = fdt32_to_cpu(cell);
	}
	return result;
}

std::vector<std::string> device_node::strings(std::string_view property) const
{
	std::vector<std::string> result;
	const std::string *value = find(property);
	for (size_t at = 0; value && at < value->size(); at += result.back().size() + 1)
		result.emplace_back(value->c_str() + at);
	return result;
}

uint32_t device_node::phandle() const
{
	const std::vector<uint32_t> value = cells(find("phandle") ? "phandle" : "linux,phandle");
	return value.empty() ? 0 : value.front();
}

bool device_node::enabled() const
{
	const std::vector<std::string> status = strings("status");
	return status.empty() || status.front() == "okay" || status.front() == "ok";
}

std::string device_node::path() const
{
	if (!parent)
		return "/";
	return (parent->parent ? parent->path() : "") + "/" + name;
}

void device_node::set(std::string_view property, std::string_view value)
{
	for (Property &candidate : properties) {
		if (candidate.name == property) {
			candidate.value = value;
			return;
		}
	}
	properties.push_back({ std::string(property), std::string(value) });
}

device_node &device_node::addChild(std::string_view childName)
{
	device_node &added = *children.emplace_back(std::make_unique<device_node>());
	added.name = childName;
	added.parent = this;
	return added;
}

const char *ane_dt_name(const device_node *np)
{
	return np->name.c_str();
}

device_node *ane_dt_parent(const device_node *np)
{
	return np->parent;
}

device_node *ane_dt_next_child(const device_node *np, device_node *prev)
{
	auto next = np->children.begin();
	if (prev)
		next = 1 + std::find_if(next, np->children.end(),
					[prev](const auto &child) { return child.get() == prev; });
	return next == np->children.end() ? nullptr : next->get();
}

bool ane_dt_prop_at(const device_node *np, int index, ane_dt_prop *prop)
{
	if (index >= std::ssize(np->properties))
		return false;
	const auto &[name, value] = np->properties[index];
	*prop = { name.c_str(), value.data(), static_cast<int>(value.size()) };
	return true;
}

device_node *ane_dt_find_phandle(device_node *root, __u32 phandle)
{
	if (phandle != 0 && root->phandle() == phandle)
		return root;
	for (const auto &child : root->children)
		if (device_node *found = ane_dt_find_phandle(child.get(), phandle))
			return found;
	return nullptr;
}

__u32 ane_dt_make_phandle(device_node *np)
{
	if (np->phandle() != 0)
		return np->phandle();

	device_node *root = np;
	while (root->parent)
		root = root->parent;
	uint32_t highest = 0;
	forEachNode(*root, [&](device_node &node) { highest = std::max(highest, node.phandle()); });
	if (highest >= FDT_MAX_PHANDLE)
		return 0;

	const fdt32_t cell = cpu_to_fdt32(highest + 1);
	np->set("phandle", { reinterpret_cast<const char *>(&cell), sizeof(cell) });
	return highest + 1;
}

bool ane_dt_set_okay(device_node *np)
{
	np->set("status", { "okay", sizeof("okay") });
	return true;
}

device_node *ane_dt_add_node(device_node *parent, const char *name, const ane_dt_prop *props,
			     int count)
{
	device_node &node = parent->addChild(name);
	for (const ane_dt_prop *prop = props; prop != props + count; prop++)
		node.set(prop->name,
			 std::string_view(static_cast<const char *>(prop->value), prop->length));
	return &node;
}

namespace anectl
{
namespace
{

// A Mac's tree has some 1,500 nodes, 6 deep, with at most a few hundred properties in one.
constexpr int maxDepth = 32;
constexpr int maxNodes = 16384;
constexpr size_t maxProperties = 4096;
constexpr size_t maxName = 255;

int checked(int result)
{
	if (result < 0)
		throw ane::Error(EINVAL, fmt::format("the device tree is damaged ({})",
						     fdt_strerror(result)));
	return result;
}

void requireWithin(bool within, size_t limit, const char *what)
{
	if (!within)
		throw ane::Error(E2BIG,
				 fmt::format("the device tree has more than {} {}", limit, what));
}

void readProperties(const void *fdt, int offset, Node &node)
{
	int at = 0;
	fdt_for_each_property_offset(at, fdt, offset)
	{
		const char *name = nullptr;
		int length = 0;
		const void *value = fdt_getprop_by_offset(fdt, at, &name, &length);
		checked(length);
		requireWithin(node.properties.size() < maxProperties, maxProperties,
			      "properties in one node");
		requireWithin(strnlen(name, maxName + 1) <= maxName, maxName, "bytes in a name");
		node.properties.push_back(
			{ name, std::string(static_cast<const char *>(value), length) });
	}
}

void readFolder(const std::string &folder, int depth, Node &node)
{
	for (const std::string &name : listFolder(folder)) {
		const std::string path = fmt::format("{}/{}", folder, name);
		struct stat status = {};
		if (stat(path.c_str(), &status) != 0)
			continue;
		if (S_ISDIR(status.st_mode) && depth > 0)
			readFolder(path, depth - 1, node.addChild(name));
		else if (S_ISREG(status.st_mode) && (status.st_mode & S_IROTH))
			node.properties.push_back({ name, readFile(path, DeviceTree::maxSize) });
	}
}

void writeNode(void *fdt, const Node &node)
{
	checked(fdt_begin_node(fdt, node.name.c_str()));
	for (const auto &[name, value] : node.properties)
		checked(fdt_property(fdt, name.c_str(), value.data(),
				     static_cast<int>(value.size())));
	for (const auto &child : node.children)
		writeNode(fdt, *child);
	checked(fdt_end_node(fdt));
}

std::optional<DeviceTree> overlayFor(const Node &root)
{
	for (const char *blob = ane_overlays; blob < ane_overlays_end;
	     blob += fdt_totalsize(blob)) {
		DeviceTree overlay = DeviceTree::parse({ blob, fdt_totalsize(blob) });
		if (ane_graft_matches(&root, &overlay.root()))
			return overlay;
	}
	return {};
}

} // namespace

DeviceTree DeviceTree::parse(std::string_view blob)
{
	// libfdt wants it aligned.
	std::vector<uint64_t> copy(blob.size() / sizeof(uint64_t) + 1);
	const void *fdt = std::memcpy(copy.data(), blob.data(), blob.size());
	if (blob.size() < sizeof(fdt_header) || fdt_magic(fdt) != FDT_MAGIC)
		throw ane::Error(EINVAL, "not a compiled device tree; give a board's .dtb file");
	if (fdt_totalsize(fdt) != blob.size())
		throw ane::Error(EINVAL,
				 fmt::format("has {} bytes, but its header says {}; give one whole "
					     ".dtb file",
					     blob.size(), fdt_totalsize(fdt)));
	// Before version 16, names are paths, and some releases of libfdt crash on a bad one.
	if (fdt_version(fdt) < 16)
		checked(-FDT_ERR_BADVERSION);
	checked(fdt_check_full(fdt, blob.size()));

	DeviceTree tree;
	tree.bootCpu_ = fdt_boot_cpuid_phys(fdt);
	tree.reservations_.resize(checked(fdt_num_mem_rsv(fdt)));
	int index = 0;
	for (auto &[address, size] : tree.reservations_)
		checked(fdt_get_mem_rsv(fdt, index++, &address, &size));

	std::vector<Node *> branch{ tree.root_.get() };
	readProperties(fdt, 0, *tree.root_);
	for (int offset = 0, depth = 0, count = 1;
	     (offset = checked(fdt_next_node(fdt, offset, &depth))) != 0 && depth > 0;) {
		requireWithin(depth <= maxDepth, maxDepth, "levels");
		requireWithin(++count <= maxNodes, maxNodes, "nodes");
		branch.resize(depth);
		branch.push_back(&branch.back()->addChild(fdt_get_name(fdt, offset, nullptr)));
		readProperties(fdt, offset, *branch.back());
	}
	return tree;
}

DeviceTree DeviceTree::live(int depth)
{
	DeviceTree tree;
	readFolder(liveFolder, depth, *tree.root_);
	return tree;
}

std::string DeviceTree::flatten() const
{
	// More than the header, tags, padding and names can take.
	constexpr size_t slack = 64;
	size_t room = slack * (2 + reservations_.size());
	forEachNode(*root_, [&](const Node &node) {
		room += slack + node.name.size();
		for (const auto &[name, value] : node.properties)
			room += slack + name.size() + value.size();
	});

	std::vector<uint64_t> buffer(room / sizeof(uint64_t));
	void *fdt = buffer.data();
	checked(fdt_create(fdt, static_cast<int>(buffer.size() * sizeof(uint64_t))));
	for (const auto &[address, size] : reservations_)
		checked(fdt_add_reservemap_entry(fdt, address, size));
	checked(fdt_finish_reservemap(fdt));
	writeNode(fdt, *root_);
	checked(fdt_finish(fdt));
	fdt_set_boot_cpuid_phys(fdt, bootCpu_);
	return { static_cast<const char *>(fdt), fdt_totalsize(fdt) };
}

const Node *DeviceTree::findPhandle(uint32_t phandle) const
{
	return ane_dt_find_phandle(root_.get(), phandle);
}

const Node *DeviceTree::engine() const
{
	const std::optional<DeviceTree> overlay = overlayFor(*root_);
	return overlay ? ane_graft_find_engine(root_.get(), &overlay->root()) : nullptr;
}

void DeviceTree::checkReferences() const
{
	std::unordered_map<uint32_t, const Node *> nodes;
	forEachNode(*root_, [&](const Node &node) {
		if (node.phandle() != 0 && !nodes.emplace(node.phandle(), &node).second)
			throw ane::Error(EINVAL,
					 fmt::format("{} and {} have the same phandle",
						     nodes[node.phandle()]->path(), node.path()));
	});

	const auto check = [&](const Node &node, const char *property, const char *providerMark,
			       bool hasArguments) {
		const std::vector<uint32_t> list = node.cells(property);
		for (size_t i = 0; i < list.size();) {
			const auto provider = nodes.find(list[i]);
			std::vector<uint32_t> arguments;
			if (provider != nodes.end())
				arguments = provider->second->cells(providerMark);
			if (arguments.size() == 1)
				i += size_t{ 1 } + (hasArguments ? arguments.front() : 0);
			if (arguments.size() != 1 || i > list.size())
				throw ane::Error(
					EINVAL, fmt::format("{} of {} refers to no provider; start "
							    "from the kernel's own .dtb file",
							    property, node.path()));
		}
	};
	forEachNode(*root_, [&](const Node &node) {
		check(node, "interrupt-parent", "#interrupt-cells", false);
		check(node, "iommus", "#iommu-cells", true);
		check(node, "power-domains", "#power-domain-cells", true);
	});
}

std::optional<std::string> DeviceTree::refusal() const
{
	const DeviceTree overlay = overlayFor(*root_).value();
	ane_graft_result result{};
	if (ane_graft_check(root_.get(), &overlay.root(), &result))
		return {};
	return result.error;
}

Changes DeviceTree::addEngine()
{
	const std::optional<DeviceTree> overlay = overlayFor(*root_);
	if (!overlay)
		throw ane::Error(ENODEV, "not the tree of a Mac of the M1 or M2 family");
	ane_graft_result result{};
	if (!ane_graft(root_.get(), &overlay->root(), &result))
		throw ane::Error(EINVAL, result.error);
	return { result.added, result.enabled };
}

} // namespace anectl
