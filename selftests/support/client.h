// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "system.h"

#include <drm/ane_accel.h>

#include <fcntl.h>

namespace ane::test
{

constexpr uint32_t readAccess = DRM_ANE_ACCESS_READ;
constexpr uint32_t writeAccess = DRM_ANE_ACCESS_WRITE;

inline uint64_t addressOf(const void *pointer)
{
	return reinterpret_cast<uintptr_t>(pointer);
}

template <typename Element>
drm_ane_array arrayOf(const std::vector<Element> &elements)
{
	return { addressOf(elements.data()), static_cast<uint32_t>(elements.size()),
		 sizeof(Element) };
}

/// PROGRAM_CREATE's argument, with the memory that it points to.
struct ProgramRequest {
	drm_ane_program_create fields{};
	std::vector<std::byte> tasks;
	std::vector<drm_ane_tile> tiles;

	/// Valid while this request lives unchanged.
	drm_ane_program_create argument() const;
};

/// RUN's argument, with the memory that it points to.
struct RunRequest {
	uint32_t program = 0;
	uint32_t flags = 0;
	uint32_t timeoutMs = 0;
	std::vector<drm_ane_binding> bindings;
	std::vector<drm_ane_sync> in;
	std::vector<drm_ane_sync> out;

	/// Valid while this request lives unchanged.
	drm_ane_run argument() const;
};

/// An open file of the device. What belongs to it must not outlive it, but may outlive close().
class Client : public Fd
{
public:
	Client();
	Client(const Client &) = delete;
	Client &operator=(const Client &) = delete;

	drm_ane_device_info info() const;
	drm_ane_limits limits() const;
	drm_ane_state state() const;
	Fields fdinfo() const;

	/// These keep what they make until the file is closed.
	Status allocate(uint64_t size) const;
	Status create(drm_ane_program_create argument) const;
	Status create(const ProgramRequest &request) const { return create(request.argument()); }

	Status destroy(uint32_t program) const;
	Status submit(drm_ane_submit argument) const;
	Status run(drm_ane_run argument) const;
	Status run(const RunRequest &request) const { return run(request.argument()); }
};

/// A GEM handle, and a mapping that is made on first use.
class Buffer
{
public:
	Buffer(const Client &client, uint64_t size);
	/// Imports a dma-buf, which the client must not hold yet.
	Buffer(const Client &client, const Fd &dmaBuf);
	Buffer(Buffer &&other) noexcept;
	Buffer &operator=(Buffer &&) = delete;
	~Buffer() { free(); }

	uint32_t handle() const { return handle_; }
	uint64_t size() const { return size_; }
	uint64_t offset() const { return offset_; }

	std::span<std::byte> bytes();
	/// A mapping keeps the file open, even after close().
	void unmap() { mapping_ = {}; }
	/// Drops the handle and keeps the mapping.
	void free();
	Fd share(uint32_t flags = DRM_RDWR) const;

	/// The error that spoilt these bytes, or all of them; or success.
	Status error(uint64_t offset, uint64_t size) const;
	Status error() const { return error(0, size_); }
	Status setError(uint32_t error, uint64_t offset, uint64_t size) const;

private:
	const Client *client_;
	uint32_t handle_ = 0;
	uint64_t size_ = 0;
	uint64_t offset_ = 0;
	Fd dmaBuf_;
	Mapping mapping_;
};

/// A sync_file, which depends on no client.
class Fence
{
public:
	explicit Fence(Fd file) : file_(std::move(file)) {}

	/// What an access (readAccess or writeAccess) to a dma-buf would have to wait for.
	static Fence before(uint32_t access, const Fd &dmaBuf);

	const Fd &file() const { return file_; }
	bool signalled() const;
	/// Gives the error that the fence carries. Throws if it is never signalled.
	Status wait() const;

private:
	Fd file_;
};

class Syncobj
{
public:
	explicit Syncobj(const Client &client, uint32_t flags = 0);
	/// A binary syncobj that holds @p fence.
	Syncobj(const Client &client, const Fence &fence);
	/// The syncobj that another client has shared.
	Syncobj(const Client &client, const Fd &shared);
	Syncobj(const Syncobj &) = delete;
	Syncobj &operator=(const Syncobj &) = delete;
	~Syncobj();

	drm_ane_sync at(uint64_t point = 0) const { return { handle_, 0, point }; }
	bool hasFence() const;
	Fence fence() const;
	Fd share() const;

	/// Waits until the point exists and is signalled.
	Status wait(uint64_t point = 0) const;
	/// The last point of the timeline that is signalled.
	uint64_t value() const;
	/// Adds a point to the timeline.
	void add(uint64_t point, const Fence &fence) const;

private:
	const Client *client_;
	uint32_t handle_ = 0;
};

} // namespace ane::test
