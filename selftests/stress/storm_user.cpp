// SPDX-License-Identifier: GPL-2.0-only OR MIT
// One process of the storm. It uses only the C++ library, as its manual says to.
#include "storm.h"

#include "support/process.h"
#include "support/users.h"

#include <ane/runtime.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>
#include <sys/socket.h>

namespace ane::test::storm
{

namespace
{

/// The upper byte of a user's secret values, which are far larger than any that a job computes.
uint8_t markOf(uid_t user)
{
	return user == alice ? 0x71 : 0x72;
}

/// Describes the result that a buffer holds, or will once its job has run.
struct Parcel {
	uid_t user;
	uint32_t process;
	uint32_t seed;
	uint32_t doomed;
};

/// A parcel with its dma-buf, as a socket takes them.
struct Message {
	Message() = default;
	Message(const Message &) = delete;
	Message &operator=(const Message &) = delete;

	Parcel parcel{};
	iovec data{ &parcel, sizeof(parcel) };
	alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
	msghdr header{ nullptr, 0, &data, 1, control.data(), control.size(), 0 };
};

void post(const Fd &socket, const Parcel &parcel, int dmaBuf)
{
	Message message;
	cmsghdr *rights = CMSG_FIRSTHDR(&message.header);

	message.parcel = parcel;
	*rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	std::memcpy(CMSG_DATA(rights), &dmaBuf, sizeof(dmaBuf));
	if (sendmsg(socket.get(), &message.header, MSG_DONTWAIT) < 0 && errno != EAGAIN)
		throw Error::system(errno, "sendmsg");
}

std::optional<std::pair<Parcel, Fd>> collect(const Fd &socket)
{
	Message message;
	int dmaBuf = -1;

	if (recvmsg(socket.get(), &message.header, MSG_DONTWAIT) < 0) {
		if (errno != EAGAIN)
			throw Error::system(errno, "recvmsg");
		return {};
	}
	if (const cmsghdr *rights = CMSG_FIRSTHDR(&message.header))
		std::memcpy(&dmaBuf, CMSG_DATA(rights), sizeof(dmaBuf));
	return std::pair{ message.parcel, Fd(dmaBuf, "a parcel's buffer") };
}

/// The error of @p call, if it has one.
template <typename Call>
std::optional<Error> errorOf(Call &&call)
{
	try {
		call();
		return {};
	} catch (const Error &error) {
		return error;
	}
}

struct Loaded {
	Loaded(const Device &device, Workload chosen)
		: workload(std::move(chosen)), network(device.load(workload.program))
	{
	}

	void write(std::vector<Array> values)
	{
		inputs = std::move(values);
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(inputs[i]);
	}

	Workload workload;
	Network network;
	std::vector<Array> inputs;
};

class User
{
public:
	User(const World &world, uid_t user, uint32_t process, uint32_t seed)
		: world_(world), tally_(world.tally), user_(user), process_(process), random_(seed)
	{
	}

	void step()
	{
		static constexpr std::array<std::pair<const char *, void (User::*)()>, 16> steps{ {
			{ "block", &User::block },
			{ "block", &User::block },
			{ "queue", &User::queue },
			{ "queue", &User::queue },
			{ "risk", &User::risk },
			{ "risk", &User::risk },
			{ "give", &User::give },
			{ "give", &User::give },
			{ "take", &User::take },
			{ "take", &User::take },
			{ "take", &User::take },
			{ "leave", &User::leave },
			{ "leave", &User::leave },
			{ "probe", &User::probe },
			{ "probe", &User::probe },
			{ "churn", &User::churn },
		} };
		const auto &[name, call] = steps[below(steps.size())];

		if (const auto error = errorOf([this, step = call] { (this->*step)(); }))
			throw Error(error->code(), std::string(name) + ": " + error->what());
	}

private:
	static constexpr uint32_t l2Offset = l2Size / 4;

	uint32_t below(size_t limit) { return random_() % limit; }

	Loaded &loaded(std::optional<Loaded> &slot, const std::function<Workload()> &make)
	{
		return slot ? *slot : slot.emplace(device_, make());
	}

	Loaded &adder()
	{
		return loaded(adder_, [] { return longChain(1); });
	}

	Loaded &doomed()
	{
		return loaded(doomed_, [] { return longChain(doomedTasks); });
	}

	Loaded &any()
	{
		static constexpr std::array names = { "add", "mul", "max", "relu", "sigmoid" };

		return loaded(any_, [&] { return workload(names[below(names.size())]); });
	}

	/// A hang must end soon, and any other job may take as long as a slow host needs.
	RunOptions optionsFor(const Loaded &job) const
	{
		const ane::Limits &limits = device_.limits();

		tally_.jobs++;
		return { job.workload.program.taskCount() == doomedTasks ? limits.minTimeout
									 : limits.maxTimeout };
	}

	void run(Loaded &job) { job.network.run(optionsFor(job)); }
	ane::Fence start(Loaded &job) { return job.network.start(optionsFor(job)); }
	void refill(Loaded &job) { job.write(job.workload.inputs(random_())); }

	void check(const Loaded &job, const Array &output)
	{
		if (const auto mismatch = job.workload.check(job.inputs, { &output, 1 }))
			throw Error(EPROTO, "wrong answer: " + *mismatch);
		tally_.answers++;
	}

	void check(Loaded &job) { check(job, job.network.output(0).readArray()); }

	void block()
	{
		Loaded &job = any();

		refill(job);
		run(job);
		check(job);
	}

	/// Writing and reading must wait by themselves.
	void queue()
	{
		Loaded &job = any();

		for (uint32_t left = 1 + below(3); left; left--) {
			refill(job);
			start(job);
		}
		check(job);
	}

	/// The run, its output and the job that takes its output must all fail, or all be right.
	void risk()
	{
		Loaded &first = doomed();
		Loaded &second = adder();
		std::optional<ane::Fence> fence;
		Array between;
		Array last;

		refill(first);
		second.network.input(0).bind(first.network.output(0));
		second.inputs = first.workload.expected(first.inputs);

		const bool blocking = below(2);
		std::optional<Error> failure =
			errorOf([&] { blocking ? run(first) : void(fence = start(first)); });
		const auto onward = errorOf([&] {
			start(second);
			last = second.network.output(0).readArray();
		});
		const auto read = errorOf([&] { between = first.network.output(0).readArray(); });
		if (fence)
			failure = errorOf([&] { fence->wait(); });
		second.network.input(0).bind(device_.allocate(second.network.input(0).tile().size));

		if (failure && failure->code() != EIO && failure->code() != ETIMEDOUT)
			throw Error(*failure);
		if (failure && (!read || !onward))
			throw Error(EPROTO, std::string("a failure was lost: ") + failure->what());
		if (failure) {
			tally_.failures++;
			return;
		}
		if (read || onward)
			throw Error(read ? *read : *onward);
		check(first, between);
		check(second, last);
	}

	/// Starts a job, and hands its output to whoever comes next without waiting for it.
	void give()
	{
		const Parcel parcel{ user_, process_, static_cast<uint32_t>(random_()), !below(2) };
		Loaded &job = parcel.doomed ? doomed() : adder();
		Tensor &output = job.network.output(0);
		const ane::Buffer own = output.buffer();
		const ane::Buffer shared = device_.allocate(output.tile().size);
		const UniqueFd dmaBuf = shared.exportDmaBuf();

		job.write(job.workload.inputs(parcel.seed));
		output.bind(shared);
		start(job);
		output.bind(own);
		post(world_.send, parcel, dmaBuf.get());
	}

	void take()
	{
		const auto found = collect(world_.receive);
		if (!found)
			return;

		const Parcel &parcel = found->first;
		const Workload &maker = parcel.doomed ? doomed().workload : adder().workload;
		Loaded &job = adder();
		Tensor &input = job.network.input(0);
		const ane::Buffer own = input.buffer();
		const bool throughJob = below(2);
		Array got;

		job.inputs = maker.expected(maker.inputs(parcel.seed));
		input.bind(device_.importDmaBuf(found->second.get()));

		const auto error = errorOf([&] {
			if (throughJob)
				run(job);
			got = (throughJob ? job.network.output(0) : input).readArray();
		});
		input.bind(own);
		if (error && !parcel.doomed && !tally_.killed.at(parcel.process))
			throw Error(error->code(), std::string("a job was lost: ") + error->what());
		if (error) {
			tally_.errorsHandedOver++;
			return;
		}
		if (throughJob)
			check(job, got);
		else if (const auto mismatch =
				 reference::compare(got, job.inputs[0], maker.tolerance))
			throw Error(EPROTO, "wrong answer in a shared buffer: " + *mismatch);
		tally_.handovers += parcel.user != user_;
	}

	/// Leaves secrets in the engine's on-chip memory.
	void leave()
	{
		Loaded &job = loaded(leaver_, [] { return leavingInL2(l2Offset); });
		std::vector<Array> secrets = job.workload.inputs();

		for (Half &value : secrets[0].values)
			value.bits = markOf(user_) << 8 | below(0x100);
		job.write(std::move(secrets));
		run(job);
		check(job);
	}

	void probe()
	{
		// What a copy makes of the model's L2 after it has lost power.
		constexpr Half unpowered{ 0x7c00 };
		Loaded &job = loaded(prober_, [] { return readingL2(l2Offset); });

		run(job);
		for (const Half value : job.network.output(0).read<Half>())
			if (value.bits && value != unpowered && value.bits >> 8 != markOf(user_))
				throw Error(EPROTO, "on-chip memory held the foreign value " +
							    std::to_string(value.bits));
		tally_.probes++;
	}

	/// Leaves secrets in freed memory too, and looks for them in new memory.
	void recycle()
	{
		const ane::Buffer buffer = device_.allocate(pageSize << below(3));

		if (!isFilled(buffer.bytes(), 0))
			throw Error(EPROTO, "a new buffer held foreign bytes");
		fill(buffer.bytes(), markOf(user_));
	}

	void unload()
	{
		for (auto *slot : { &any_, &adder_, &doomed_, &leaver_, &prober_ })
			slot->reset();
	}

	/// Parent and child use one network at once, and the child ends with a job in the queue.
	void forkAndWork()
	{
		Loaded &job = any();
		const uint32_t seed = random_();

		refill(job);
		start(job);

		Child child([&] {
			random_.seed(seed);
			if (below(2))
				block();
			if (below(2))
				give();
			if (below(2))
				device_ = Device::openNode(world_.node);
			if (below(2))
				unload();
		});
		check(job);
		block();
		child.wait().require("a forked child");
		block();
		tally_.forks++;
	}

	void churn()
	{
		recycle();
		if (below(2)) {
			forkAndWork();
		} else if (below(4)) {
			any_.reset();
		} else {
			unload();
			device_ = Device::openNode(world_.node);
		}
	}

	const World &world_;
	Tally &tally_;
	uid_t user_;
	uint32_t process_;
	std::mt19937 random_;
	Device device_ = Device::openNode(world_.node);
	std::optional<Loaded> any_;
	std::optional<Loaded> adder_;
	std::optional<Loaded> doomed_;
	std::optional<Loaded> leaver_;
	std::optional<Loaded> prober_;
};

} // namespace

void work(const World &world, uid_t user, uint32_t process, uint32_t seed)
{
	become(user);

	User actor(world, user, process, seed);
	while (!world.tally.stop)
		actor.step();
}

} // namespace ane::test::storm
