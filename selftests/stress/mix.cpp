// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A seeded random mix of all calls, mappings, signals and kills, from eight processes.
#include "harness/fixture.h"

#include "support/footprint.h"

#include <array>
#include <csignal>
#include <deque>
#include <random>

namespace ane::test
{

namespace
{

/// One process's share. It throws at a wrong answer, or at an error that it did not ask for.
class Actor
{
public:
	Actor(uint32_t seed, const Client &common, const Fd &commonBuffer)
		: random_(seed), common_(common), commonBuffer_(commonBuffer)
	{
	}

	void step()
	{
		static constexpr std::array steps = {
			&Actor::allocate,  &Actor::allocate, &Actor::free,    &Actor::touch,
			&Actor::look,      &Actor::load,     &Actor::block,   &Actor::block,
			&Actor::queue,     &Actor::queue,    &Actor::abandon, &Actor::share,
			&Actor::garble,    &Actor::garble,   &Actor::race,    &Actor::race,
			&Actor::misbehave, &Actor::reopen,
		};

		(this->*steps[below(steps.size())])();
	}

private:
	struct File {
		Client client;
		std::deque<Buffer> buffers;
		std::deque<Job> jobs;
	};

	uint32_t below(size_t limit) { return random_() % limit; }
	Client &client() { return file_->client; }

	Job &anyJob()
	{
		if (file_->jobs.empty())
			load();
		return file_->jobs[below(file_->jobs.size())];
	}

	void allocate()
	{
		if (file_->buffers.size() < 8)
			file_->buffers.emplace_back(client(), 1 + below(pageSize << below(6)));
	}

	void free()
	{
		if (!file_->buffers.empty())
			below(2) ? file_->buffers.pop_front() : file_->buffers.pop_back();
	}

	void touch()
	{
		for (Buffer &buffer : file_->buffers) {
			if (below(2))
				buffer.bytes()[below(buffer.size())] = std::byte{ 1 };
			else
				buffer.unmap();
		}
	}

	void look()
	{
		client().state();
		common_.fdinfo();
		readFile(driver::debugFile(below(2) ? "state" : "address_spaces"));
	}

	void load()
	{
		static constexpr std::array names = { "add", "relu", "sigmoid", "conv" };

		if (file_->jobs.size() == 3)
			file_->jobs.pop_front();
		if (below(4))
			file_->jobs.emplace_back(client(), names[below(names.size())]);
		else
			file_->jobs.emplace_back(client(), longChain(1 + below(40)));
	}

	void block()
	{
		Job &job = anyJob();

		(isM1() && below(2) ? job.submit() : job.run()).require("a blocking job");
	}

	void queue()
	{
		Job &job = anyJob();
		const Syncobj timeline(client());
		const uint32_t count = 1 + below(6);
		RunRequest request = job.runRequest(0);

		job.prepare();
		for (uint32_t point = 1; point <= count; point++) {
			request.out = { timeline.at(point) };
			client().run(request).require("RUN");
			request.in = request.out;
		}
		const Fence last = timeline.fence();
		job.finish(last).require("a queued job");
	}

	/// Queues a job on buffers that other processes use too, and frees all that it holds.
	void abandon()
	{
		Job job(client(), addScalar(1));

		job.setOutput(Buffer(client(), commonBuffer_));
		job.start();
	}

	void share()
	{
		Job job(client(), addScalar(2));

		if (below(2)) {
			job.setOutput(Buffer(client(), Udmabuf(job.output().size()).dmaBuf()));
		} else {
			const Client maker;
			job.setInput(Buffer(client(), Buffer(maker, job.input().size()).share()));
		}
		job.run().require("a job on a shared buffer");
	}

	/// Overwrites one word with a value that is far out of range, or one too many.
	template <typename Struct>
	Struct garbled(Struct argument)
	{
		static constexpr std::array values = { 0U, 0x10001U, 0x8000'0000U, UINT32_MAX };
		std::array<uint32_t, sizeof(Struct) / 4> words =
			std::bit_cast<decltype(words)>(argument);

		words[below(words.size())] = values[below(values.size())];
		return std::bit_cast<Struct>(words);
	}

	/// Any result will do, but what is accepted must be over before the job is used again.
	void garble()
	{
		Job &job = anyJob();
		RunRequest run = job.runRequest();
		ProgramRequest program = job.programRequest();
		drm_ane_binding &binding = run.bindings[below(run.bindings.size())];
		std::byte &taskByte = program.tasks[below(program.tasks.size())];

		client().run(garbled(run.argument()));
		binding = garbled(binding);
		client().run(run);
		if (isM1())
			client().submit(garbled(job.submitRequest()));
		if (below(2) && isM1())
			taskByte = static_cast<std::byte>(random_());
		drm_ane_program_create create =
			below(2) ? garbled(program.argument()) : program.argument();
		if (client().call(DRM_IOCTL_ANE_PROGRAM_CREATE, create).ok())
			client().destroy(create.program);
		job.run().require("a job after garbled calls");
	}

	/// All processes use one file, and pull handles and programs from under each other.
	void race()
	{
		const Program &add = workload("add").program;
		const auto anyId = [this] { return 1 + below(6); };
		ProgramRequest program;
		RunRequest run;

		program.tasks = add.tasks();
		program.fields.task_count = add.taskCount();
		program.fields.first_task_size = add.firstTaskSize();
		program.fields.generation = static_cast<uint32_t>(generation());
		run.flags = below(4);
		run.program = anyId();
		for (const Tile &tile : add.tiles()) {
			program.tiles.push_back(
				{ tile.index, static_cast<uint32_t>(tile.role), tile.size });
			run.bindings.push_back({ tile.index, anyId(), 0, writeAccess, 0 });
		}

		if (common_.run(run).error == ENOENT) {
			drm_ane_bo_init buffer{ 0, 0, add.outputs()[0].size, 0 };
			drm_ane_program_create create = program.argument();

			common_.call(DRM_IOCTL_ANE_BO_INIT, buffer).require("BO_INIT");
			common_.call(DRM_IOCTL_ANE_PROGRAM_CREATE, create)
				.require("PROGRAM_CREATE");
			if (buffer.handle > 6)
				common_.call(DRM_IOCTL_GEM_CLOSE,
					     drm_gem_close{ buffer.handle, 0 });
			if (create.program > 6)
				common_.destroy(create.program);
		} else if (below(2)) {
			common_.call(DRM_IOCTL_ANE_BO_FREE, drm_ane_bo_free{ anyId(), 0 });
		} else {
			common_.destroy(anyId());
		}
	}

	void misbehave()
	{
		if (!driver::has(DRM_ANE_FEATURE_RECOVERY) || !driver::canCyclePower() ||
		    below(isM1() ? 2 : 16))
			return;

		const bool hang = options().soak && !below(64);
		Job job(client(), hang ? hanging() : faulting());
		const RunRequest request =
			with(job.runRequest(), &RunRequest::timeoutMs, hang ? 1 : 0);
		if (client().run(request).error != (hang ? ETIMEDOUT : EIO))
			throw Error(EPROTO, "a bad job did not fail as it should");
	}

	void reopen()
	{
		if (below(2))
			file_ = std::make_unique<File>();
	}

	std::minstd_rand random_;
	const Client &common_;
	const Fd &commonBuffer_;
	std::unique_ptr<File> file_ = std::make_unique<File>();
};

using Mix = BareFixture<Need::Model, Need::Udmabuf>;

TEST_F(Mix, EightProcessesRunClean)
{
	constexpr uint64_t soakMs = 600'000;
	const unsigned steps = scaled(12, 300);

	// A garbled call can be a valid one, with a task that nobody has decoded.
	model.set("unmodelled=hang");
	const Footprint before = Footprint::now();
	const uint64_t end = nowMs() + scaled(0, soakMs);
	const uint64_t jobs = driver::state().jobs;
	std::minstd_rand random(options().seed);
	unsigned started = 0;
	unsigned kills = 0;
	// Clients choose their own deadlines only if hangs are in the mix.
	const driver::Deadline deadline(scaled(patienceMs, 0));
	const Override idle(driver::attribute("power/autosuspend_delay_ms"), "5");

	catchInterrupts();
	{
		const Client common;
		const Fd commonBuffer = Peer(addScalar(1)).job.output().share();
		std::array<std::optional<Child>, 8> processes;
		const auto start = [&](std::optional<Child> &process) {
			const uint32_t seed = options().seed * 1'000'003 + ++started;

			process.emplace([&, seed] {
				Actor actor(seed, common, commonBuffer);

				seedInputs(seed);
				for (unsigned i = 0; i < steps; i++)
					actor.step();
			});
		};

		for (auto &process : processes)
			start(process);
		for (size_t running = processes.size(); running; sleepMs(10)) {
			std::optional<Child> &process = processes[random() % processes.size()];
			const bool more = nowMs() < end;

			if (!process)
				continue;
			if (process->ended()) {
				ASSERT_THAT(process->wait(), Succeeds());
				more ? start(process) : (running--, process.reset());
			} else if (random() % scaled(16, 64) == 0 && (more || kills < 4)) {
				ASSERT_THAT(process->kill(), AnyOf(FailsWith(EINTR), Succeeds()));
				kills++;
				start(process);
			} else if (random() % 8) {
				process->signal(SIGUSR1);
			} else {
				process->signal(SIGSTOP);
				process->signal(SIGCONT);
			}
		}
	}
	std::printf("# %u processes, %u killed, %llu jobs\n", started, kills,
		    driver::state().jobs - jobs);
	EXPECT_EQ(before.growth(), "");
}

} // namespace

} // namespace ane::test
