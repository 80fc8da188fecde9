// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The simulated device: the datapath, behind the same interface as the driver.
#include "backend.h"
#include "diagnosis.h"
#include "mapping.h"
#include "simulated_fence.h"

#include <ane/datapath.h>

#include <fmt/core.h>

#include <cerrno>
#include <condition_variable>
#include <thread>

#include <sys/mman.h>

namespace ane
{
namespace
{

constexpr uint64_t pageSize = 0x4000;
constexpr uint32_t queuedJobs = 4;

/// The one engine of the process. It takes jobs in the order of their turns, so that simulated
/// devices that share a buffer need no implicit fences.
class SharedEngine
{
public:
	/// A place in the queue, which passes on when it is destroyed.
	class Turn
	{
	public:
		Turn() : engine_(instance())
		{
			std::unique_lock guard(engine_.lock_);
			engine_.moved_.wait(guard, [this] {
				return engine_.issued_ - engine_.serving_ < queuedJobs;
			});
			number_ = engine_.issued_++;
		}

		Turn(const Turn &) = delete;
		Turn &operator=(const Turn &) = delete;

		~Turn()
		{
			await();
			const std::lock_guard guard(engine_.lock_);
			engine_.serving_++;
			engine_.moved_.notify_all();
		}

		void await()
		{
			std::unique_lock guard(engine_.lock_);
			engine_.moved_.wait(guard, [this] { return engine_.serving_ == number_; });
		}

	private:
		SharedEngine &engine_;
		uint64_t number_ = 0;
	};

	/// Never destroyed, because a job may still be running when the process exits.
	static SharedEngine &instance()
	{
		static auto *const engine = new SharedEngine;
		return *engine;
	}

	/// For the holder of the turn.
	void execute(const Program &program, std::span<const std::span<std::byte>> tiles)
	{
		const auto begin = std::chrono::steady_clock::now();
		auto account = [&](int code) {
			const std::lock_guard guard(lock_);
			state_.jobs++;
			state_.busy += std::chrono::steady_clock::now() - begin;
			state_.timeouts += code == ETIMEDOUT ? 1 : 0;
			state_.faults += code == EIO ? 1 : 0;
		};

		try {
			datapath::Engine(program.generation()).run(program, tiles);
		} catch (const Error &error) {
			account(error.code());
			if (error.code() == EOPNOTSUPP)
				throw Error(EOPNOTSUPP,
					    fmt::format("{}; try it on an engine", error.what()));
			throw;
		}
		account(0);
	}

	DeviceState state()
	{
		const std::lock_guard guard(lock_);
		return state_;
	}

private:
	std::mutex lock_;
	std::condition_variable moved_;
	uint64_t issued_ = 0;
	uint64_t serving_ = 0;
	DeviceState state_;
};

class SimulatedBuffer final : public Buffer::Impl
{
public:
	SimulatedBuffer(std::shared_ptr<Device::Impl> device, UniqueFd fd, uint64_t size,
			bool writable)
		: Impl(std::move(device), size, writable), fd_(std::move(fd)),
		  mapping_(fd_.get(), 0, size, writable)
	{
	}

	std::span<std::byte> bytes() override { return mapping_.bytes(); }
	UniqueFd exportDmaBuf() override { return duplicate(fd_.get()); }

private:
	UniqueFd fd_;
	Mapping mapping_;
};

/// All that one run needs, held until it ends.
class Job
{
public:
	Job(Program program, std::span<const Fence> after)
		: program_(std::move(program)), after_(after.begin(), after.end())
	{
	}

	void bind(unsigned tile, const Buffer &buffer, uint64_t offset, bool written)
	{
		if (written && !buffer.writable())
			throw Error(
				EACCES,
				program_.name() +
					": a task writes to a buffer that was shared read-only");
		buffers_.push_back(buffer);
		tiles_.resize(std::max<size_t>(tiles_.size(), tile + 1));
		tiles_[tile] = buffer.bytes().subspan(offset);
	}

	void execute(SharedEngine::Turn &turn) const
	{
		turn.await();
		try {
			for (const Fence &fence : after_)
				fence.wait();
		} catch (const Error &) {
			throw Error(ECANCELED, program_.name() +
						       ": the job did not run: a job that it "
						       "waited for failed");
		}
		SharedEngine::instance().execute(program_, tiles_);
	}

private:
	Program program_;
	std::vector<Fence> after_;
	std::vector<Buffer> buffers_;
	std::vector<std::span<std::byte>> tiles_;
};

class SimulatedExecutable final : public Executable
{
public:
	SimulatedExecutable(Program program, Buffer constants, uint64_t offset)
		: program_(std::move(program)), constants_(std::move(constants)), offset_(offset)
	{
		if (const std::optional<std::string> rule = brokenRule(program_))
			throw Error(EINVAL,
				    fmt::format("{}: the driver would refuse the program: {}",
						program_.name(), *rule));
		written_ = writtenTiles(Chain(program_));
	}

	void run(std::span<const Tensor> tensors, const RunOptions &options) override
	{
		const Job job = prepare(tensors, options);
		SharedEngine::Turn turn;
		job.execute(turn);
	}

	Fence start(std::span<const Tensor> tensors, const RunOptions &options) override
	{
		auto fence = std::make_shared<SimulatedFence>();
		auto work = [fence, job = prepare(tensors, options),
			     turn = std::make_unique<SharedEngine::Turn>()]() mutable {
			std::optional<Error> failure;
			try {
				// By the time that anyone sees the end, the job holds no buffer.
				Job(std::move(job)).execute(*turn);
			} catch (const Error &error) {
				failure = error;
			} catch (const std::bad_alloc &) {
				failure = Error(ENOMEM, "the simulated device ran out of memory");
			}
			fence->signal(std::move(failure));
		};

		// No thread stays behind between jobs, which keeps fork() safe.
		try {
			std::thread(std::move(work)).detach();
		} catch (const std::system_error &error) {
			throw Error::system(error.code().value(), "can't start a simulated job");
		}
		return Fence(std::move(fence));
	}

private:
	Job prepare(std::span<const Tensor> tensors, const RunOptions &options) const
	{
		Job job(program_, options.after);

		job.bind(1, constants_, offset_, written_[1]);
		for (const Tensor &tensor : tensors)
			job.bind(tensor.tile().index, tensor.buffer(), tensor.offset(),
				 written_[tensor.tile().index]);
		return job;
	}

	Program program_;
	Buffer constants_;
	uint64_t offset_;
	TileSet written_;
};

class SimulatedDevice final : public Device::Impl
{
public:
	explicit SimulatedDevice(std::optional<Generation> generation)
	{
		info.generation = generation;
		info.simulated = true;
		info.isolation = true;
		info.recovery = true;

		limits.bufferSize = ane::limits::tileSize;
		limits.tasks = ane::limits::tasks;
		limits.chainSize = ane::limits::tasksSize;
		limits.syncs = 64;
		limits.queuedJobs = queuedJobs;
	}

	DeviceState state() const override { return SharedEngine::instance().state(); }
	int fd() const override { return -1; }

	Buffer allocate(uint64_t size) override
	{
		const uint64_t rounded = (size + pageSize - 1) / pageSize * pageSize;
		UniqueFd fd(memfd_create("ane", MFD_CLOEXEC));

		if (!fd || ftruncate(fd.get(), static_cast<off_t>(rounded)) != 0) {
			const int code = errno;
			throw Error::system(code,
					    fmt::format("can't make a buffer of {} bytes", size));
		}
		return Buffer(std::make_shared<SimulatedBuffer>(shared_from_this(), std::move(fd),
								rounded, true));
	}

	Buffer importDmaBuf(int fd) override
	{
		SharedMemory memory(fd);
		return Buffer(std::make_shared<SimulatedBuffer>(
			shared_from_this(), std::move(memory.fd), memory.size, memory.writable));
	}

	Fence importSyncFile(int fd) override { return importPollableFence(fd); }

	Buffer adopt(const Buffer &buffer) override
	{
		if (!buffer.impl().device().info.simulated)
			throw Error(EINVAL, "a simulated device can't use a real engine's buffer");
		return buffer;
	}

	std::unique_ptr<Executable> load(const Program &program, const Buffer &constants,
					 uint64_t offset) override
	{
		return std::make_unique<SimulatedExecutable>(program, constants, offset);
	}
};

} // namespace

std::shared_ptr<Device::Impl> makeSimulatedDevice(std::optional<Generation> generation)
{
	return std::make_shared<SimulatedDevice>(generation);
}

} // namespace ane
