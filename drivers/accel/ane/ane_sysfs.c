// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The files that monitors and scripts know from earlier drivers.
 */

#include <linux/device.h>
#include <linux/sysfs.h>

#include "ane_device.h"
#include "ane_query.h"
#include "ane_sysfs.h"

static ssize_t ane_stats_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct ane_device *ane = dev_get_drvdata(dev);
	struct drm_ane_state state;
	int length;

	ane_query_state(ane, &state);

	length = sysfs_emit(buf,
			    "busy_ns %llu\njobs %llu\ntimeouts %llu\nfaults %llu\nrecoveries %llu\n",
			    state.busy_ns, state.jobs, state.timeouts, state.faults,
			    state.recoveries);

	return length + sysfs_emit_at(buf, length, "last_error %d\njobs_at_error %llu\n",
				      -READ_ONCE(ane->last_error), READ_ONCE(ane->jobs_at_error));
}
static DEVICE_ATTR_RO(ane_stats);

static ssize_t wedged_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct ane_device *ane = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%d\n", ane_is_wedged(ane));
}
static DEVICE_ATTR_RO(wedged);

static ssize_t reset_store(struct device *dev, struct device_attribute *attr,
			   const char *buf, size_t count)
{
	struct ane_device *ane = dev_get_drvdata(dev);
	int ret;

	if (!sysfs_streq(buf, "1"))
		return -EINVAL;

	scoped_guard(ane_owner, ane)
		ret = ane_recovery_reset(ane);

	return ret ? ret : count;
}
static DEVICE_ATTR_WO(reset);

static struct attribute *ane_sysfs_attrs[] = {
	&dev_attr_ane_stats.attr,
	&dev_attr_wedged.attr,
	&dev_attr_reset.attr,
	NULL
};

static const struct attribute_group ane_sysfs_group = {
	.attrs = ane_sysfs_attrs,
};

const struct attribute_group *ane_sysfs_groups[] = {
	&ane_sysfs_group,
	NULL
};
