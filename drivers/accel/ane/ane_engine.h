/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_ENGINE_H
#define ANE_ENGINE_H

#include <linux/hrtimer.h>
#include <linux/workqueue.h>

#include "ane_abi.h"

struct ane_device;
struct ane_job;

/**
 * struct ane_engine - Runs one job at a time
 * @queued: Jobs of all clients that went through the queue and have not ended.
 * @timer: Polls the running job, so that no process has to.
 * @wq: Runs @end_work. The scheduler's own may be waiting for the engine.
 * @end_work: Ends a job whose end needs to sleep.
 * @job: The running job. This and what follows, up to the totals, belong to the
 *       engine's owner.
 * @turns: Jobs that have come from the queue, whether or not they ran.
 * @user: Whose job ran last.
 * @result: How it ended.
 * @start_ns: When it started.
 * @elapsed_ns: Its age at the last poll.
 * @running_ns: Its age when it was last seen to be running.
 * @pace_ns: The longest sleep in which its events won't fill the FIFO.
 * @polls: How often it was polled.
 * @backlog: Set by the back end: the most events that the last poll found on a line.
 * @jobs: Total of jobs that ran.
 * @busy_ns: Total of their times.
 * @timeouts: Total of those that missed their deadline.
 * @faults: Total of those that faulted.
 */
struct ane_engine {
	atomic_t queued;
	struct hrtimer timer;
	struct workqueue_struct *wq;
	struct work_struct end_work;

	struct ane_job *job;
	u64 turns;
	struct ane_user user;
	int result;
	u64 start_ns;
	u64 elapsed_ns;
	u64 running_ns;
	u64 pace_ns;
	u32 polls;
	u32 backlog;

	atomic64_t jobs;
	atomic64_t busy_ns;
	atomic64_t timeouts;
	atomic64_t faults;
};

int ane_engine_init(struct ane_device *ane);
void ane_engine_fini(struct ane_device *ane);
void ane_engine_run(struct ane_job *job, int refusal);
int ane_engine_try_run(struct ane_job *job);

#endif
