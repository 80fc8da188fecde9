// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "support/job.h"

namespace ane::bench
{

/// The ways to run a job and wait for it.
enum class Path {
	Run,
	Submit,
	/// RUN with a syncobj, and then a wait for that.
	Fence,
};

std::string toString(Path path);

/// Run, and Submit where the chip has it.
std::vector<Path> blockingPaths();

void setJobTime(uint64_t microseconds);

/// A client with one program. All is prepared beforehand, so a call costs little but its ioctls.
class Subject
{
public:
	explicit Subject(test::Workload workload = test::workload("add"));

	const test::Client &client() const { return client_; }

	void run(Path path = Path::Run);
	/// Returns once the job is queued, which may mean a wait for room.
	void queue();
	/// For the last job that was queued.
	void wait();

	/// Throws unless the answer is right, and then changes the inputs. No figure is reported
	/// without this.
	void verify();

private:
	void call(unsigned long request, void *argument, const char *what) const;

	test::Client client_;
	test::Job job_;
	test::Syncobj done_;
	test::RunRequest blocking_;
	test::RunRequest queued_;
	drm_ane_run run_;
	drm_ane_submit submit_{};
};

} // namespace ane::bench
