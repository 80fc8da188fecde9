// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A cpufreq driver that changes nothing, and a governor, which together act on a
 * request when a Mac's do. apple-soc-cpufreq switches fast, and schedutil then
 * only notes a new limit. It applies it when the scheduler next updates the load
 * of one of the policy's CPUs, which for idle ones may be never.
 */

#include <linux/cpufreq.h>
#include <linux/preempt.h>
#include <linux/sched/cpufreq.h>

#include "rig.h"

struct rig_cluster {
	struct update_util_data hook;
	struct cpufreq_policy *policy;
	bool limits_changed;
};

static DEFINE_PER_CPU(struct rig_cluster, rig_clusters);

static struct cpufreq_frequency_table rig_frequencies[] = {
	{ .frequency = 600000 },
	{ .frequency = 1800000 },
	{ .frequency = 3200000 },
	{ .frequency = CPUFREQ_TABLE_END },
};

/* Each CPU has a policy of its own, as each cluster of a Mac does. */
static int rig_cpufreq_init(struct cpufreq_policy *policy)
{
	policy->freq_table = rig_frequencies;
	policy->cur = rig_frequencies[0].frequency;
	policy->dvfs_possible_from_any_cpu = true;
	policy->fast_switch_possible = true;
	return 0;
}

static int rig_cpufreq_target(struct cpufreq_policy *policy, unsigned int index)
{
	return 0;
}

static unsigned int rig_cpufreq_fast_switch(struct cpufreq_policy *policy, unsigned int frequency)
{
	return frequency;
}

static struct cpufreq_driver rig_cpufreq = {
	.name = "rig",
	.flags = CPUFREQ_CONST_LOOPS,
	.init = rig_cpufreq_init,
	.verify = cpufreq_generic_frequency_table_verify,
	.target_index = rig_cpufreq_target,
	.fast_switch = rig_cpufreq_fast_switch,
};

/* As if the CPUs had next to nothing to do. */
static void rig_governor_update(struct update_util_data *hook, u64 time, unsigned int flags)
{
	struct rig_cluster *cluster = container_of(hook, struct rig_cluster, hook);

	/* The load balancer visits an idle CPU only by chance, which a driver can't count on. */
	if (in_serving_softirq() && !in_hardirq())
		return;

	if (READ_ONCE(cluster->limits_changed) && xchg(&cluster->limits_changed, false))
		cpufreq_driver_fast_switch(cluster->policy, READ_ONCE(cluster->policy->min));
}

static int rig_governor_init(struct cpufreq_policy *policy)
{
	cpufreq_enable_fast_switch(policy);
	return policy->fast_switch_enabled ? 0 : -EBUSY;
}

static int rig_governor_start(struct cpufreq_policy *policy)
{
	struct rig_cluster *cluster = &per_cpu(rig_clusters, policy->cpu);

	cluster->policy = policy;
	cpufreq_add_update_util_hook(policy->cpu, &cluster->hook, rig_governor_update);
	return 0;
}

static void rig_governor_stop(struct cpufreq_policy *policy)
{
	cpufreq_remove_update_util_hook(policy->cpu);
	synchronize_rcu();
}

static void rig_governor_limits(struct cpufreq_policy *policy)
{
	/* Publishes the limits to rig_governor_update(). */
	smp_store_release(&per_cpu(rig_clusters, policy->cpu).limits_changed, true);
}

/* The runner makes this the default, on the kernel's command line. */
static struct cpufreq_governor rig_governor = {
	.name = "rig",
	.owner = THIS_MODULE,
	.init = rig_governor_init,
	.exit = cpufreq_disable_fast_switch,
	.start = rig_governor_start,
	.stop = rig_governor_stop,
	.limits = rig_governor_limits,
};

int rig_cpufreq_register(void)
{
	int err = cpufreq_register_governor(&rig_governor);

	if (err)
		return err;

	err = cpufreq_register_driver(&rig_cpufreq);
	if (err)
		cpufreq_unregister_governor(&rig_governor);

	return err;
}
