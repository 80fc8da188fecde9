// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "client.h"

#include "driver.h"

#include <ane/error.h>

#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

template <typename Answer>
Answer query(const Client &client, drm_ane_query_type type)
{
	Answer answer{};

	client.call(DRM_IOCTL_ANE_QUERY, drm_ane_query{ type, sizeof(answer), addressOf(&answer) })
		.require("QUERY");
	return answer;
}

Status exportSyncobj(const Client &client, uint32_t handle, uint32_t flags, Fd &file)
{
	drm_syncobj_handle argument{};

	argument.handle = handle;
	argument.flags = flags;
	Status status = client.call(DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, argument);
	if (status.ok())
		file = Fd(argument.fd, "SYNCOBJ_HANDLE_TO_FD");
	return status;
}

uint32_t importSyncobj(const Client &client, uint32_t handle, uint32_t flags, const Fd &file)
{
	drm_syncobj_handle argument{};

	argument.handle = handle;
	argument.flags = flags;
	argument.fd = file.get();
	client.call(DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, argument).require("SYNCOBJ_FD_TO_HANDLE");
	return argument.handle;
}

} // namespace

drm_ane_program_create ProgramRequest::argument() const
{
	drm_ane_program_create argument = fields;

	argument.tasks = addressOf(tasks.data());
	argument.tasks_size = tasks.size();
	argument.tiles = arrayOf(tiles);
	return argument;
}

drm_ane_run RunRequest::argument() const
{
	return { program, flags, arrayOf(bindings), arrayOf(in), arrayOf(out), timeoutMs, 0 };
}

Client::Client() : Fd(Fd::open(driver::node(), O_RDWR)) {}

drm_ane_device_info Client::info() const
{
	return query<drm_ane_device_info>(*this, DRM_ANE_QUERY_DEVICE);
}

drm_ane_limits Client::limits() const
{
	return query<drm_ane_limits>(*this, DRM_ANE_QUERY_LIMITS);
}

drm_ane_state Client::state() const
{
	return query<drm_ane_state>(*this, DRM_ANE_QUERY_STATE);
}

Fields Client::fdinfo() const
{
	return Fields(readFile("/proc/self/fdinfo/" + std::to_string(get())));
}

Status Client::allocate(uint64_t size) const
{
	return call(DRM_IOCTL_ANE_BO_INIT, drm_ane_bo_init{ 0, 0, size, 0 });
}

Status Client::create(drm_ane_program_create argument) const
{
	return call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument);
}

Status Client::destroy(uint32_t program) const
{
	return call(DRM_IOCTL_ANE_PROGRAM_DESTROY, drm_ane_program_destroy{ program, 0 });
}

Status Client::submit(drm_ane_submit argument) const
{
	return call(DRM_IOCTL_ANE_SUBMIT, argument);
}

Status Client::run(drm_ane_run argument) const
{
	return call(DRM_IOCTL_ANE_RUN, argument);
}

Buffer::Buffer(const Client &client, uint64_t size) : client_(&client), size_(size)
{
	drm_ane_bo_init argument{ 0, 0, size, 0 };

	client.call(DRM_IOCTL_ANE_BO_INIT, argument).require("BO_INIT");
	handle_ = argument.handle;
	offset_ = argument.offset;
}

Buffer::Buffer(const Client &client, const Fd &dmaBuf)
	: client_(&client), size_(lseek(dmaBuf.get(), 0, SEEK_END)),
	  dmaBuf_(fcntl(dmaBuf.get(), F_DUPFD_CLOEXEC, 0), "dup")
{
	drm_prime_handle argument{ 0, 0, dmaBuf.get() };

	client.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, argument).require("PRIME_FD_TO_HANDLE");
	handle_ = argument.handle;
}

Buffer::Buffer(Buffer &&other) noexcept
	: client_(other.client_), handle_(std::exchange(other.handle_, 0)), size_(other.size_),
	  offset_(other.offset_), dmaBuf_(std::move(other.dmaBuf_)),
	  mapping_(std::move(other.mapping_))
{
}

std::span<std::byte> Buffer::bytes()
{
	if (mapping_.bytes().empty())
		mapping_ = dmaBuf_.get() < 0 ? Mapping(*client_, size_, offset_)
					     : Mapping(dmaBuf_, size_);
	return mapping_.bytes();
}

void Buffer::free()
{
	if (handle_)
		client_->call(DRM_IOCTL_ANE_BO_FREE,
			      drm_ane_bo_free{ std::exchange(handle_, 0), 0 });
}

Fd Buffer::share(uint32_t flags) const
{
	drm_prime_handle argument{ handle_, flags | DRM_CLOEXEC, -1 };

	client_->call(DRM_IOCTL_PRIME_HANDLE_TO_FD, argument).require("PRIME_HANDLE_TO_FD");
	return { argument.fd, "PRIME_HANDLE_TO_FD" };
}

Status Buffer::error(uint64_t offset, uint64_t size) const
{
	drm_ane_bo_error argument{ handle_, 0, offset, size };

	client_->call(DRM_IOCTL_ANE_BO_GET_ERROR, argument).require("BO_GET_ERROR");
	return { static_cast<int>(argument.error) };
}

Status Buffer::setError(uint32_t error, uint64_t offset, uint64_t size) const
{
	return client_->call(DRM_IOCTL_ANE_BO_SET_ERROR,
			     drm_ane_bo_error{ handle_, error, offset, size });
}

Fence Fence::before(uint32_t access, const Fd &dmaBuf)
{
	dma_buf_export_sync_file argument{};

	argument.flags = access == writeAccess ? DMA_BUF_SYNC_WRITE : DMA_BUF_SYNC_READ;
	dmaBuf.call(DMA_BUF_IOCTL_EXPORT_SYNC_FILE, argument).require("EXPORT_SYNC_FILE");
	return Fence(Fd(argument.fd, "EXPORT_SYNC_FILE"));
}

bool Fence::signalled() const
{
	return file_.ready(POLLIN);
}

Status Fence::wait() const
{
	sync_file_info info{};

	if (!file_.ready(POLLIN, patienceMs))
		throw Error(ETIME, "gave up waiting for a fence");
	file_.call(SYNC_IOC_FILE_INFO, info).require("SYNC_IOC_FILE_INFO");
	return { info.status < 0 ? -info.status : 0 };
}

Syncobj::Syncobj(const Client &client, uint32_t flags) : client_(&client)
{
	drm_syncobj_create argument{ 0, flags };

	client.call(DRM_IOCTL_SYNCOBJ_CREATE, argument).require("SYNCOBJ_CREATE");
	handle_ = argument.handle;
}

Syncobj::Syncobj(const Client &client, const Fence &fence) : Syncobj(client)
{
	importSyncobj(client, handle_, DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
		      fence.file());
}

Syncobj::Syncobj(const Client &client, const Fd &shared)
	: client_(&client), handle_(importSyncobj(client, 0, 0, shared))
{
}

Syncobj::~Syncobj()
{
	client_->call(DRM_IOCTL_SYNCOBJ_DESTROY, drm_syncobj_destroy{ handle_, 0 });
}

bool Syncobj::hasFence() const
{
	Fd file;

	return exportSyncobj(*client_, handle_, DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
			     file)
		.ok();
}

Fence Syncobj::fence() const
{
	Fd file;

	exportSyncobj(*client_, handle_, DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE, file)
		.require("exporting a syncobj's fence");
	return Fence(std::move(file));
}

Fd Syncobj::share() const
{
	Fd file;

	exportSyncobj(*client_, handle_, 0, file).require("exporting a syncobj");
	return file;
}

Status Syncobj::wait(uint64_t point) const
{
	drm_syncobj_timeline_wait argument{};

	argument.handles = addressOf(&handle_);
	argument.points = addressOf(&point);
	argument.timeout_nsec = static_cast<int64_t>(nowMs() + patienceMs) * 1'000'000;
	argument.count_handles = 1;
	argument.flags = DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT;
	return client_->call(DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, argument);
}

uint64_t Syncobj::value() const
{
	uint64_t point = 0;

	client_->call(DRM_IOCTL_SYNCOBJ_QUERY,
		      drm_syncobj_timeline_array{ addressOf(&handle_), addressOf(&point), 1, 0 })
		.require("SYNCOBJ_QUERY");
	return point;
}

void Syncobj::add(uint64_t point, const Fence &fence) const
{
	const Syncobj binary(*client_, fence);

	client_->call(DRM_IOCTL_SYNCOBJ_TRANSFER,
		      drm_syncobj_transfer{ binary.handle_, handle_, 0, point, 0, 0 })
		.require("SYNCOBJ_TRANSFER");
}

} // namespace ane::test
