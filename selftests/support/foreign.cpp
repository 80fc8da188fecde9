// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "foreign.h"

#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

// vgem's interface, whose header libdrm does not ship.
struct VgemAttach {
	uint32_t handle;
	uint32_t write;
	uint32_t fence;
	uint32_t pad;
};

struct VgemSignal {
	uint32_t fence;
	uint32_t flags;
};

constexpr unsigned long vgemAttach = DRM_IOWR(DRM_COMMAND_BASE + 1, VgemAttach);
constexpr unsigned long vgemSignal = DRM_IOW(DRM_COMMAND_BASE + 2, VgemSignal);

constexpr const char *udmabufNode = "/dev/udmabuf";

/// Dumb buffers need the primary node.
const std::string &vgemNode()
{
	static const std::string node = [] {
		const auto cards = glob("/sys/devices/*/vgem/drm/card*");

		return cards.empty() ? "" : "/dev/dri/" + baseName(cards[0]);
	}();

	return node;
}

} // namespace

bool Udmabuf::available()
{
	return !access(udmabufNode, R_OK | W_OK);
}

Udmabuf::Udmabuf(uint64_t size)
{
	const Fd memory(memfd_create("tensor", MFD_ALLOW_SEALING | MFD_CLOEXEC), "memfd_create");
	const Fd device = Fd::open(udmabufNode, O_RDWR);
	udmabuf_create argument{ static_cast<uint32_t>(memory.get()), UDMABUF_FLAGS_CLOEXEC, 0,
				 size };

	Status::of(ftruncate(memory.get(), static_cast<off_t>(size))).require("ftruncate");
	Status::of(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK)).require("F_ADD_SEALS");
	dmaBuf_ = Fd(ioctl(device.get(), UDMABUF_CREATE, &argument), "UDMABUF_CREATE");
	mapping_ = Mapping(memory, size);
}

bool VgemBuffer::available()
{
	return !access(vgemNode().c_str(), R_OK | W_OK);
}

VgemBuffer::VgemBuffer(uint64_t size, uint32_t flags)
	: device_(Fd::open(vgemNode(), O_RDWR)), size_(size)
{
	drm_mode_create_dumb create{};

	create.width = 1024;
	create.height = size / create.width;
	create.bpp = 8;
	device_.call(DRM_IOCTL_MODE_CREATE_DUMB, create).require("vgem: CREATE_DUMB");
	handle_ = create.handle;

	drm_prime_handle share{ handle_, flags | DRM_CLOEXEC, -1 };
	device_.call(DRM_IOCTL_PRIME_HANDLE_TO_FD, share).require("vgem: export");
	dmaBuf_ = Fd(share.fd, "vgem: export");
}

VgemBuffer::VgemBuffer(const Fd &dmaBuf)
	: device_(Fd::open(vgemNode(), O_RDWR)),
	  dmaBuf_(fcntl(dmaBuf.get(), F_DUPFD_CLOEXEC, 0), "dup"),
	  size_(lseek(dmaBuf.get(), 0, SEEK_END))
{
	drm_prime_handle import{ 0, 0, dmaBuf.get() };

	device_.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, import).require("vgem: import");
	handle_ = import.handle;
}

Mapping VgemBuffer::map() const
{
	drm_mode_map_dumb argument{ handle_, 0, 0 };

	device_.call(DRM_IOCTL_MODE_MAP_DUMB, argument).require("vgem: MAP_DUMB");
	return { device_, size_, argument.offset };
}

Fence VgemBuffer::begin(uint32_t access)
{
	VgemAttach argument{ handle_, access == writeAccess, 0, 0 };

	device_.call(vgemAttach, argument).require("vgem: FENCE_ATTACH");
	fence_ = argument.fence;
	return Fence::before(writeAccess, dmaBuf_);
}

void VgemBuffer::end()
{
	device_.call(vgemSignal, VgemSignal{ fence_, 0 }).require("vgem: FENCE_SIGNAL");
}

} // namespace ane::test
