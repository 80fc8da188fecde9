// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A cpufreq driver that changes nothing, so that tests can watch frequency requests. */

#include <linux/cpufreq.h>

#include "rig.h"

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
	return 0;
}

static int rig_cpufreq_target(struct cpufreq_policy *policy, unsigned int index)
{
	return 0;
}

static struct cpufreq_driver rig_cpufreq = {
	.name = "rig",
	.flags = CPUFREQ_CONST_LOOPS,
	.init = rig_cpufreq_init,
	.verify = cpufreq_generic_frequency_table_verify,
	.target_index = rig_cpufreq_target,
};

int rig_cpufreq_register(void)
{
	return cpufreq_register_driver(&rig_cpufreq);
}
