// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Nothing here touches a register, so it is all safe to read at any time.
 */

#include <linux/pm_domain.h>
#include <linux/seq_file.h>
#include <linux/string_choices.h>

#include <drm/drm_debugfs.h>
#include <drm/drm_print.h>

#include "ane_debugfs.h"
#include "ane_device.h"
#include "ane_query.h"

static struct ane_device *ane_debugfs_device(struct seq_file *m)
{
	struct drm_debugfs_entry *entry = m->private;

	return to_ane(entry->dev);
}

static int ane_debugfs_state(struct seq_file *m, void *unused)
{
	struct ane_device *ane = ane_debugfs_device(m);
	struct drm_ane_state state;

	ane_query_state(ane, &state);

	seq_printf(m, "chip: t%x\n", ane->soc->chip);
	seq_printf(m, "powered: %s\n", str_yes_no(state.flags & DRM_ANE_STATE_POWERED));
	seq_printf(m, "wedged: %s\n", str_yes_no(state.flags & DRM_ANE_STATE_WEDGED));
	seq_printf(m, "sleeping: %s\n", str_yes_no(READ_ONCE(ane->pm.sleeping)));
	seq_printf(m, "running: %s\n", str_yes_no(READ_ONCE(ane->engine.job)));
	seq_printf(m, "queued: %d\n", atomic_read(&ane->engine.queued));
	seq_printf(m, "boosted: %s\n", str_yes_no(atomic_read(&ane->boost.wanted)));
	seq_printf(m, "dart-masked: %s\n", str_yes_no(READ_ONCE(ane->dart.masked)));
	seq_printf(m, "jobs: %llu\nbusy-ns: %llu\n", state.jobs, state.busy_ns);
	seq_printf(m, "timeouts: %llu\nfaults: %llu\n", state.timeouts, state.faults);
	seq_printf(m, "recoveries: %llu\n", state.recoveries);
	seq_printf(m, "pinned-bytes: %llu\n", state.pinned_size);

	for (unsigned int i = 0; i < ane->pm.list->num_pds; i++)
		seq_printf(m, "domain-%s: %s\n", ane->pm.domains[i].label,
			   str_on_off(dev_pm_genpd_is_on(ane->pm.list->pd_devs[i])));

	if (ane->backend->show)
		ane->backend->show(ane, m);

	return 0;
}

static int ane_debugfs_address_spaces(struct seq_file *m, void *unused)
{
	struct ane_iommu *iommu = &ane_debugfs_device(m)->iommu;
	struct drm_printer p = drm_seq_file_printer(m);
	unsigned int index = 0;
	struct ane_vm *vm;

	guard(spinlock)(&iommu->lock);

	list_for_each_entry(vm, &iommu->vms, link) {
		guard(spinlock_bh)(&vm->lock);

		drm_printf(&p, "address space %u%s:\n", index++,
			   vm == READ_ONCE(iommu->attached) ? " (attached)" : "");
		drm_mm_print(&vm->mm, &p);
	}

	return 0;
}

static const struct drm_debugfs_info ane_debugfs_files[] = {
	{ .name = "state", .show = ane_debugfs_state },
	{ .name = "address_spaces", .show = ane_debugfs_address_spaces },
};

void ane_debugfs_init(struct ane_device *ane)
{
	drm_debugfs_add_files(&ane->drm, ane_debugfs_files, ARRAY_SIZE(ane_debugfs_files));
}
