// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Programs and jobs, through RUN and through SUBMIT.
#include "diagnosis.h"
#include "explain.h"
#include "kernel.h"

#include <drm/ane_accel.h>
#include <fmt/format.h>
#include <xf86drm.h>

#include <cerrno>

namespace ane
{
namespace
{

template <typename T>
drm_ane_array arrayOf(std::span<T> elements)
{
	return { reinterpret_cast<uintptr_t>(elements.data()),
		 static_cast<uint32_t>(elements.size()), sizeof(T) };
}

uint32_t checksFor(const std::shared_ptr<const Stage> &stage)
{
	return stage ? 0 : uint32_t{ DRM_ANE_RUN_CHECK_INPUTS };
}

class RunExecutable final : public Executable
{
public:
	RunExecutable(std::shared_ptr<KernelDevice> device, std::shared_ptr<const Code> code,
		      Constants constants)
		: device_(std::move(device)), order_(device_->jobOrder()), code_(std::move(code)),
		  program_(code_->program), constants_(std::move(constants)),
		  bindings_(program_.tiles().size()), inSyncs_(device_->limits.syncs)
	{
		create();
	}

	RunExecutable(const RunExecutable &) = delete;
	RunExecutable &operator=(const RunExecutable &) = delete;

	~RunExecutable() override
	{
		if (forks_ != forkCount())
			return;

		// If the device has gone, so has the program.
		drm_ane_program_destroy request = { id_, 0 };
		static_cast<void>(device_->call(DRM_IOCTL_ANE_PROGRAM_DESTROY, &request));
		device_->countProgram(program_, -1);
	}

	void run(std::span<const Tensor> tensors, const RunOptions &options,
		 const std::shared_ptr<const Stage> &stage) override
	{
		submit(tensors, options, DRM_ANE_RUN_WAIT | checksFor(stage), {});
	}

	Fence start(std::span<const Tensor> tensors, const RunOptions &options,
		    const std::shared_ptr<const Stage> &stage) override
	{
		auto fence = makeHeir<KernelFence>(device_, program_);
		drm_ane_sync out = { fence->syncobj(), 0, 0 };

		submit(tensors, options, checksFor(stage), { &out, 1 });

		const std::lock_guard guard(order_->lock);
		return order_->lastStarted.emplace(Handles::wrap<Fence>(std::move(fence)));
	}

private:
	void create()
	{
		std::vector<drm_ane_tile> tiles;
		for (const Tile &tile : program_.tiles())
			tiles.push_back(
				{ tile.index, static_cast<uint32_t>(tile.role), tile.size });

		drm_ane_program_create request = {};
		request.tasks = reinterpret_cast<uintptr_t>(code_->chain.bytes().data());
		request.tasks_size = static_cast<uint32_t>(code_->chain.bytes().size());
		request.task_count = program_.taskCount();
		request.first_task_size = program_.firstTaskSize();
		request.generation = static_cast<uint32_t>(program_.generation());
		request.tiles = arrayOf(std::span(tiles));
		request.constants_handle = constants_.buffer.handle();
		request.constants_offset = constants_.range.offset;
		request.constants_size = constants_.range.size;
		if (const int code = device_->call(DRM_IOCTL_ANE_PROGRAM_CREATE, &request))
			throw explainLoad(*device_, code, program_);

		const ForkGuard guard;
		id_ = request.program;
		forks_ = forkCount();
		device_->countProgram(program_, 1);
	}

	void submit(std::span<const Tensor> tensors, const RunOptions &options, uint32_t flags,
		    std::span<drm_ane_sync> outSyncs)
	{
		try {
			if (forks_ != forkCount())
				create();
		} catch (const Error &error) {
			throw failedAfterFork("a network", error);
		}

		for (size_t i = 0; i < tensors.size(); i++) {
			const Tile &tile = tensors[i].tile();
			const bool written = code_->accessTo(tile) == Access::Write;
			bindings_[i] = {
				.index = tile.index,
				.handle = tensors[i].buffer().handle(),
				.offset = tensors[i].offset(),
				.access = DRM_ANE_ACCESS_READ |
					  (written ? uint32_t{ DRM_ANE_ACCESS_WRITE } : 0),
				.pad = 0,
			};
		}

		std::vector<Fence> imported;
		size_t syncs = 0;
		for (const Fence &fence : options.after)
			if (!implOf(fence).inherited())
				inSyncs_[syncs++] = { syncobjOf(fence, imported), 0, 0 };
		if (order_->spread)
			followOtherFiles(syncs, imported);

		drm_ane_run request = {
			.program = id_,
			.flags = flags,
			.bindings = arrayOf(std::span(bindings_)),
			.in_syncs = arrayOf(std::span(inSyncs_).first(syncs)),
			.out_syncs = arrayOf(outSyncs),
			.timeout_ms = static_cast<uint32_t>(options.timeout.count()),
			.pad = 0,
		};
		const int code = device_->call(DRM_IOCTL_ANE_RUN, &request);
		if (code == EINVAL)
			requireDeadline(*device_, program_, options.timeout);
		if (code != 0)
			throw explainJob(*device_, code, program_);
	}

	/// A point on a timeline orders the job, but does not cancel it if the other one fails.
	void followOtherFiles(size_t &syncs, std::vector<Fence> &imported)
	{
		std::unique_lock guard(order_->lock);
		const std::optional<Fence> last = order_->lastStarted;
		guard.unlock();

		if (!last || &static_cast<KernelFence &>(implOf(*last)).device() == device_.get() ||
		    last->done())
			return;

		const uint32_t syncobj = syncobjOf(*last, imported);
		if (syncs < inSyncs_.size() &&
		    drmSyncobjTransfer(device_->fd(), syncobj, 1, syncobj, 0, 0) == 0)
			inSyncs_[syncs++] = { syncobj, 0, 1 };
		else
			implOf(*last).wait(FenceImpl::forever);
	}

	/// A syncobj is private to its file, so another Device's fence comes by way of a sync file.
	uint32_t syncobjOf(const Fence &fence, std::vector<Fence> &imported)
	{
		const auto *known = dynamic_cast<const KernelFence *>(&implOf(fence).last());
		if (!known)
			throw Error(EINVAL,
				    program_.name() +
					    ": the engine can't wait for a simulated device's job");
		if (&known->device() == device_.get())
			return known->syncobj();
		imported.push_back(device_->importSyncFile(fence.exportSyncFile().get()));
		return static_cast<KernelFence &>(implOf(imported.back())).syncobj();
	}

	std::shared_ptr<KernelDevice> device_;
	std::shared_ptr<JobOrder> order_;
	std::shared_ptr<const Code> code_;
	const Program &program_;
	Constants constants_;
	uint32_t id_ = 0;
	unsigned forks_ = 0;
	/// Room for a job's arrays, so that running allocates nothing.
	std::vector<drm_ane_binding> bindings_;
	std::vector<drm_ane_sync> inSyncs_;
};

class SubmitExecutable final : public Executable
{
public:
	/// The driver wants buffer 0 to be larger than the tasks even with no constants.
	SubmitExecutable(std::shared_ptr<KernelDevice> device, Program program)
		: device_(std::move(device)), program_(std::move(program)),
		  image_(device_->allocate(program_.constantsOffset() +
					   std::max<uint64_t>(program_.constantsSize(), 1)))
	{
		const std::span<std::byte> bytes = image_.bytes();
		program_.readTasks(bytes.first(program_.tasksSize()));
		program_.readConstants(
			bytes.subspan(program_.constantsOffset(), program_.constantsSize()));
		// Bits 23:16 of the first task name the job.
		bytes[2] = std::byte{ ANE_FIFO_NID };
	}

	void run(std::span<const Tensor> tensors, const RunOptions &options,
		 const std::shared_ptr<const Stage> & /*stage*/) override
	{
		if (options.timeout.count() != 0 || !options.after.empty())
			throw unsupported("deadlines or fences");

		drm_ane_submit request = {};
		request.tsk_size = program_.tasksSize();
		request.td_count = program_.taskCount();
		request.td_size = program_.firstTaskSize();
		request.handles[0] = image_.handle();
		request.btsp_handle = image_.handle();
		for (const Tensor &tensor : tensors) {
			if (tensor.offset() != 0 || tensor.tile().index >= ANE_TILE_COUNT)
				throw unsupported("offsets, or tiles above 31");
			request.handles[tensor.tile().index] = tensor.buffer().handle();
		}

		const int code = device_->call(DRM_IOCTL_ANE_SUBMIT, &request);
		if (code == EINVAL || code == E2BIG)
			throw explainLoad(*device_, code, program_);
		if (code != 0)
			throw explainJob(*device_, code, program_);
	}

	Fence start(std::span<const Tensor> /*tensors*/, const RunOptions & /*options*/,
		    const std::shared_ptr<const Stage> & /*stage*/) override
	{
		throw unsupported("asynchronous runs");
	}

private:
	Error unsupported(const char *what) const
	{
		return { EOPNOTSUPP,
			 fmt::format("{}: SUBMIT has no {}: load it with Interface::Run",
				     program_.name(), what) };
	}

	std::shared_ptr<KernelDevice> device_;
	Program program_;
	Buffer image_;
};

} // namespace

std::unique_ptr<Executable> KernelDevice::load(std::shared_ptr<const Code> code,
					       const Constants &constants)
{
	return std::make_unique<RunExecutable>(share(), std::move(code), constants);
}

std::unique_ptr<Executable> KernelDevice::loadForSubmit(const Program &program)
{
	return std::make_unique<SubmitExecutable>(share(), program);
}

} // namespace ane
