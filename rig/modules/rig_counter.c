// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The benchmark's measure of CPU use. With --icount, QEMU's PMU counts every
 * instruction exactly, in any context, and stands still while the CPU sleeps.
 */

#include <linux/debugfs.h>
#include <linux/perf/arm_pmuv3.h>
#include <linux/smp.h>

#include "rig.h"

static void rig_counter_start(void *unused)
{
	write_sysreg(ARMV8_PMUV3_PERFCTR_INST_RETIRED, pmevtyper0_el0);
	write_sysreg(BIT(0), pmcntenset_el0);
	write_sysreg(ARMV8_PMU_PMCR_E, pmcr_el0);
	write_sysreg(ARMV8_PMU_USERENR_ER, pmuserenr_el0);
	isb();
}

/* Afterwards, any process can read the count from PMEVCNTR0_EL0. */
static int rig_counter_set(void *data, u64 value)
{
	if (!(read_sysreg(pmceid0_el0) & BIT(ARMV8_PMUV3_PERFCTR_INST_RETIRED)))
		return -EOPNOTSUPP;

	on_each_cpu(rig_counter_start, NULL, true);
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(rig_counter_fops, NULL, rig_counter_set, "%llu\n");

void rig_counter_register(struct dentry *folder)
{
	debugfs_create_file_unsafe("count_instructions", 0200, folder, NULL, &rig_counter_fops);
}
