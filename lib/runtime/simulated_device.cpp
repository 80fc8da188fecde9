// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The simulated device: the datapath, behind the same interface as the driver.
#include "simulated_engine.h"
#include "simulated_fence.h"
#include "simulated_memory.h"

#include <fmt/format.h>

#include <cerrno>
#include <thread>

namespace ane
{
namespace
{

constexpr uint64_t pageSize = 0x4000;

/// All that one run needs, held until it ends.
class Job
{
public:
	Job(std::shared_ptr<const Code> code, std::span<const Fence> after,
	    std::shared_ptr<const Stage> stage)
		: code_(std::move(code)), after_(after.begin(), after.end()),
		  stage_(std::move(stage))
	{
	}

	Job(const Job &) = delete;
	Job &operator=(const Job &) = delete;
	~Job() { leave(ECANCELED); }

	/// @p needed says that the job reads what the bytes hold.
	void bind(unsigned tile, const Buffer &buffer, Range range, Access access, bool needed)
	{
		if (access == Access::Write && !buffer.writable())
			throw Error(
				EACCES,
				code_->program.name() +
					": a task writes to a buffer that was shared read-only");
		tiles_.resize(std::max<size_t>(tiles_.size(), tile + 1));
		tiles_[tile] = buffer.uncheckedBytes().subspan(range.offset);
		uses_.push_back({ buffer,
				  &static_cast<SimulatedMemory &>(implOf(buffer).memory()).record(),
				  range, access, needed });
	}

	/// The job only waits for those that it saw before any could see it, so none waits in a
	/// ring.
	std::unique_ptr<SimulatedEngine::Turn> queue()
	{
		const std::lock_guard guard(SimulatedEngine::instance().admission());
		auto turn = std::make_unique<SimulatedEngine::Turn>();

		for (Use &use : uses_)
			use.horizon = use.record->nextTicket();
		for (Use &use : uses_)
			use.ticket = use.record->enter(use.range, use.access);
		return turn;
	}

	std::optional<Error> execute(const SimulatedEngine::Turn &turn)
	{
		std::optional<Error> failure;

		turn.await();
		try {
			awaitInputs();
			SimulatedEngine::instance().execute(*code_, tiles_, stage_.get());
		} catch (const Error &error) {
			failure = error;
		} catch (const std::bad_alloc &) {
			failure = Error(ENOMEM, "the simulated device ran out of memory");
		}
		leave(failure ? failure->code() : 0);
		return failure;
	}

private:
	struct Use {
		Buffer buffer;
		Record *record;
		Range range;
		Access access;
		bool needed;
		Record::Ticket horizon = 0;
		Record::Ticket ticket = 0;
	};

	void awaitInputs() const
	{
		bool failed = false;

		for (const Fence &fence : after_) {
			implOf(fence).wait(FenceImpl::forever);
			failed |= implOf(fence).failure().has_value();
		}
		for (const Use &use : uses_) {
			use.record->await(use.range, use.access, use.horizon);
			failed |= use.needed && use.record->error(use.range) != 0;
		}
		if (failed)
			throw Error(ECANCELED,
				    fmt::format("{}: the job did not run: {}",
						code_->program.name(), cancelledByAnother));
	}

	/// By the time that anyone sees its end, the job holds no buffer.
	void leave(int code)
	{
		stage_.reset();
		for (const Use &use : std::exchange(uses_, {})) {
			try {
				use.record->leave(use.ticket, code);
			} catch (const Error &) {
				// The entry then counts as abandoned, which spoils its bytes.
			}
		}
	}

	std::shared_ptr<const Code> code_;
	std::vector<Fence> after_;
	std::shared_ptr<const Stage> stage_;
	std::vector<Use> uses_;
	std::vector<std::span<std::byte>> tiles_;
};

class SimulatedExecutable final : public Executable
{
public:
	SimulatedExecutable(std::shared_ptr<const Code> code, Constants constants)
		: code_(std::move(code)), constants_(std::move(constants))
	{
		if (const std::optional<std::string> rule = brokenRule(code_->program))
			throw Error(EINVAL,
				    fmt::format("{}: the driver would refuse the program: {}",
						code_->program.name(), *rule));
	}

	void run(std::span<const Tensor> tensors, const RunOptions &options,
		 const std::shared_ptr<const Stage> &stage) override
	{
		const std::unique_ptr<Job> job = prepare(tensors, options, stage);

		if (const std::optional<Error> failure = job->execute(*job->queue()))
			throw Error(*failure);
	}

	Fence start(std::span<const Tensor> tensors, const RunOptions &options,
		    const std::shared_ptr<const Stage> &stage) override
	{
		auto fence = makeHeir<SimulatedFence>();
		std::unique_ptr<Job> job = prepare(tensors, options, stage);
		std::unique_ptr<SimulatedEngine::Turn> turn = job->queue();

		try {
			std::thread([fence, job = std::move(job), turn = std::move(turn)] {
				fence->signal(job->execute(*turn));
			}).detach();
		} catch (const std::system_error &error) {
			throw Error::system(error.code().value(), "can't start a simulated job");
		}
		return Handles::wrap<Fence>(std::move(fence));
	}

private:
	std::unique_ptr<Job> prepare(std::span<const Tensor> tensors, const RunOptions &options,
				     const std::shared_ptr<const Stage> &stage) const
	{
		auto job = std::make_unique<Job>(code_, options.after, stage);

		job->bind(1, constants_.buffer, constants_.range,
			  code_->written[1] ? Access::Write : Access::Read, !code_->written[1]);
		for (const Tensor &tensor : tensors)
			job->bind(tensor.tile().index, tensor.buffer(), rangeOf(tensor),
				  code_->accessTo(tensor.tile()),
				  tensor.tile().role == Role::Input && !stage);
		return job;
	}

	std::shared_ptr<const Code> code_;
	Constants constants_;
};

class SimulatedDevice final : public DeviceImpl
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
		limits.queuedJobs = SimulatedEngine::queuedJobs;
		// The driver's, so that a program that runs here is not refused there.
		limits.maxTimeout = std::chrono::seconds(10);
	}

	DeviceState state() const override { return SimulatedEngine::instance().state(); }
	int fd() const override { return -1; }

	Buffer allocate(uint64_t size) override
	{
		const uint64_t rounded = (size + pageSize - 1) / pageSize * pageSize;

		return Handles::wrap<Buffer>(std::make_shared<BufferImpl>(
			shared_from_this(), makeHeir<SimulatedMemory>(rounded)));
	}

	Buffer importDmaBuf(int fd) override
	{
		return Handles::wrap<Buffer>(
			std::make_shared<BufferImpl>(shared_from_this(), importMemoryFile(fd)));
	}

	Fence importSyncFile(int fd) override { return importPollableFence(fd); }

	Buffer adopt(const Buffer &buffer) override
	{
		if (!implOf(buffer).device().info.simulated)
			throw Error(EINVAL, "a simulated device can't use a real engine's buffer");
		return buffer;
	}

	std::unique_ptr<Executable> load(std::shared_ptr<const Code> code,
					 const Constants &constants) override
	{
		return std::make_unique<SimulatedExecutable>(std::move(code), constants);
	}
};

} // namespace

std::shared_ptr<DeviceImpl> makeSimulatedDevice(std::optional<Generation> generation)
{
	return std::make_shared<SimulatedDevice>(generation);
}

} // namespace ane
