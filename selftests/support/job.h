// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "client.h"

#include <ane/reference.h>
#include <ane/task.h>

#include <memory>

namespace ane::test
{

using reference::Workload;

/// That of the device under test.
Generation generation();

/// A reference workload for the device under test.
const Workload &workload(const std::string &name);
Workload addScalar(double scalar);
Workload longChain(uint32_t tasks);

/// @p original with other tasks or tiles, and the same expected answer.
Workload altered(const Workload &original, const std::function<void(ProgramParts &)> &change);

/// @p original with a bit that the model ignores but an M2's check does not know, so that it takes
/// CAP_SYS_RAWIO and may reach anywhere. Unchanged on an M1.
Workload unbounded(const Workload &original);

/// An addition that never finishes. On an M2 it takes CAP_SYS_RAWIO.
Workload hanging();
/// An addition whose first source, or whose destination, is @p offset bytes into its tile.
Workload displaced(Port port, uint32_t offset);
/// The same, unbounded.
Workload aimed(Port port, uint32_t offset);
/// An offset that takes a task beyond all that a test maps.
constexpr uint32_t nowhere = 0x1800'0000;
inline Workload faulting()
{
	return aimed(Port::Source1, nowhere);
}

/// A workload and its buffers in one client, to be run any number of times by raw ioctls.
class Job
{
public:
	/// What outputs hold before a run. Two of these bytes make a NaN, which no answer is.
	static constexpr uint8_t pattern = 0x7f;

	Job(const Client &client, Workload workload);
	Job(const Client &client, const std::string &name) : Job(client, test::workload(name)) {}
	Job(const Job &) = delete;
	Job &operator=(const Job &) = delete;
	~Job() { destroyProgram(); }

	/// These prepare(), make the call, wait and check().
	Status run();
	Status submit();
	/// Prepares and queues the job.
	Fence start(std::vector<drm_ane_sync> after = {});
	/// Waits for what start() gave, then checks.
	Status finish(const Fence &fence);

	/// Writes fresh seeded inputs, and the pattern over the outputs.
	void prepare();
	/// Passes an error on, and otherwise compares the outputs with the reference.
	Status check(Status call = {});
	/// Whether the outputs still hold the pattern.
	bool untouched();
	/// The answer to the last inputs.
	std::vector<Array> expected() const { return workload_.expected(inputs_); }
	/// From now on, another job writes these inputs and prepare() leaves them alone.
	void assumeInputs(std::vector<Array> inputs);

	const Program &program() const { return workload_.program; }
	Buffer &input(size_t number = 0) { return *tiles_.at(program().inputs().at(number).index); }
	Buffer &output() { return *tiles_.at(program().outputs().at(0).index); }
	Buffer &constants();
	/// SUBMIT's buffers: the tasks followed by the constants, and the first task.
	Buffer &commands();
	Buffer &bootstrap();

	void setInput(Buffer buffer);
	void setOutput(Buffer buffer);
	/// Takes the output of another job of the same client as the first input.
	void follow(const Job &producer);

	ProgramRequest programRequest();
	RunRequest runRequest(uint32_t flags = DRM_ANE_RUN_WAIT);
	drm_ane_submit submitRequest();

	/// Creates the program on first use.
	uint32_t id();
	void destroyProgram();
	/// Drops the program and every handle, and keeps the mappings.
	void freeAll();
	void unmapAll();

private:
	void forEachBuffer(void (Buffer::*action)());

	const Client &client_;
	Workload workload_;
	std::vector<std::shared_ptr<Buffer>> tiles_;
	std::shared_ptr<Buffer> constants_;
	std::shared_ptr<Buffer> commands_;
	std::shared_ptr<Buffer> bootstrap_;
	uint32_t id_ = 0;
	std::vector<Array> inputs_;
	bool ownInputs_ = true;
};

/// Where the seeds of inputs start.
void seedInputs(uint32_t seed);

} // namespace ane::test
