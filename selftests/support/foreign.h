// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "client.h"

/// Buffers and fences that come from other drivers.
namespace ane::test
{

/// A dma-buf over the pages of a memory file.
class Udmabuf
{
public:
	static bool available();

	explicit Udmabuf(uint64_t size);

	const Fd &dmaBuf() const { return dmaBuf_; }
	/// Through the memory file, not the dma-buf.
	std::span<std::byte> bytes() const { return mapping_.bytes(); }

private:
	Mapping mapping_;
	Fd dmaBuf_;
};

/// A buffer of the virtual GPU, whose fence the test signals. vgem signals it after 10 s anyway.
class VgemBuffer
{
public:
	static bool available();

	explicit VgemBuffer(uint64_t size = pageSize, uint32_t flags = DRM_RDWR);
	/// Imports another driver's buffer.
	explicit VgemBuffer(const Fd &dmaBuf);

	const Fd &dmaBuf() const { return dmaBuf_; }
	/// Through vgem's own node, so that it is writable whatever the dma-buf is.
	Mapping map() const;

	/// Acts as a device that starts to read or write the buffer.
	Fence begin(uint32_t access);
	void end();

private:
	Fd device_;
	Fd dmaBuf_;
	uint64_t size_ = 0;
	uint32_t handle_ = 0;
	uint32_t fence_ = 0;
};

/// A binary syncobj whose fence is signalled by open(). It delays a job and leaves the engine free.
class Gate
{
public:
	explicit Gate(const Client &client)
		: fence_(buffer_.begin(writeAccess)), syncobj_(client, fence_)
	{
	}

	const Fence &fence() const { return fence_; }
	drm_ane_sync sync() const { return syncobj_.at(); }
	void open() { buffer_.end(); }

private:
	VgemBuffer buffer_;
	Fence fence_;
	Syncobj syncobj_;
};

} // namespace ane::test
