// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * On an M1, memory-bound jobs take twice as long while the CPU clusters idle at
 * a low frequency, which is what they do under a driver that sleeps.
 *
 * The work here runs at least once after every job, so it also drops the power
 * that a short one left lingering.
 */

#include <linux/cpu.h>
#include <linux/cpufreq.h>
#include <linux/delay.h>
#include <linux/pm_qos.h>

#include <drm/drm_managed.h>

#include "ane_device.h"

/* Long enough to span the gaps between the jobs of one inference. */
#define ANE_BOOST_HOLD_MS	100

/* The scheduler tells the governor of a CPU's load at most once in 1024 us. */
#define ANE_BOOST_VISIT_US	1100

struct ane_boost_request {
	struct cpufreq_policy *policy;
	struct freq_qos_request qos;
	struct work_struct visit;
};

/* Either this wake-up or the one that started the work is in a new period. */
static void ane_boost_visit(struct work_struct *work)
{
	fsleep(ANE_BOOST_VISIT_US);
}

/*
 * Where the frequency is switched from the scheduler, as on a Mac, the governor
 * only notes a new limit. It acts when one of the policy's CPUs next runs
 * something, so give an idle cluster something to run.
 */
static void ane_boost_apply(struct ane_boost_request *request)
{
	struct cpufreq_policy *policy = request->policy;
	unsigned int cpu;

	if (!policy->fast_switch_enabled)
		return;

	flush_work(&policy->update);

	guard(cpus_read_lock)();
	cpu = cpumask_first_and(policy->related_cpus, cpu_online_mask);
	if (cpu < nr_cpu_ids)
		queue_work_on(cpu, system_percpu_wq, &request->visit);
}

static void ane_boost_raise(struct ane_boost *boost)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct ane_boost_request *request = &boost->requests[cpu];
		struct cpufreq_policy *policy;

		if (request->policy)
			continue;

		policy = cpufreq_cpu_get(cpu);
		if (!policy)
			continue;

		if (cpu != cpumask_first(policy->related_cpus) ||
		    freq_qos_add_request(&policy->constraints, &request->qos, FREQ_QOS_MIN,
					 policy->cpuinfo.max_freq) < 0) {
			cpufreq_cpu_put(policy);
			continue;
		}

		request->policy = policy;
		ane_boost_apply(request);
	}
}

static void ane_boost_lower(struct ane_boost *boost)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct ane_boost_request *request = &boost->requests[cpu];

		if (!request->policy)
			continue;

		freq_qos_remove_request(&request->qos);
		ane_boost_apply(request);
		cpufreq_cpu_put(request->policy);
		request->policy = NULL;
	}
}

static void ane_boost_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, boost.work.work);
	unsigned long hold = msecs_to_jiffies(ANE_BOOST_HOLD_MS);
	struct ane_boost *boost = &ane->boost;
	bool running;

	/* Cleared first, so that a job that starts after the test below queues us again. */
	atomic_xchg(&boost->wanted, 0);

	/* Pairs with the release in ane_engine_settle(). */
	running = smp_load_acquire(&ane->engine.job);
	if (!running && time_after_eq(jiffies, READ_ONCE(boost->last_busy) + hold)) {
		ane_boost_lower(boost);
	} else {
		atomic_set(&boost->wanted, 1);
		ane_boost_raise(boost);
		queue_delayed_work(system_dfl_wq, &boost->work, running ? hold : hold / 2);
	}

	ane_pm_stop_lingering(ane);
}

void ane_boost_touch(struct ane_device *ane)
{
	WRITE_ONCE(ane->boost.last_busy, jiffies);
}

void ane_boost_request(struct ane_device *ane)
{
	ane_boost_touch(ane);
	if (!atomic_xchg(&ane->boost.wanted, 1))
		queue_delayed_work(system_dfl_wq, &ane->boost.work, 0);
}

int ane_boost_init(struct ane_device *ane)
{
	struct ane_boost *boost = &ane->boost;
	unsigned int cpu;

	INIT_DELAYED_WORK(&boost->work, ane_boost_work);
	boost->requests = drmm_kcalloc(&ane->drm, nr_cpu_ids, sizeof(*boost->requests), GFP_KERNEL);
	if (!boost->requests)
		return -ENOMEM;

	for_each_possible_cpu(cpu)
		INIT_WORK(&boost->requests[cpu].visit, ane_boost_visit);

	return 0;
}

void ane_boost_fini(struct ane_device *ane)
{
	struct ane_boost *boost = &ane->boost;
	unsigned int cpu;

	disable_delayed_work_sync(&boost->work);
	ane_boost_lower(boost);

	for_each_possible_cpu(cpu)
		flush_work(&boost->requests[cpu].visit);
}
