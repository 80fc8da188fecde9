// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Asahi's GENPD_FLAG_DEFER_OFF, from a description of it. A domain that has the
 * flag stays on while any of its consumers in the device tree has no driver that
 * is bound or probing.
 *
 * genpd turns a domain off under a spinlock, where no device can be looked up. So
 * the consumers are looked at whenever one comes or goes.
 */

#include <linux/debugfs.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/pm_domain.h>
#include <linux/uaccess.h>

#include "rig.h"

#define RIG_MAX_DEFERRED	16

static struct rig_deferred {
	struct device_node *provider;
	struct generic_pm_domain *genpd;
	int (*power_off)(struct generic_pm_domain *genpd);
	bool awaits_consumer;
} rig_deferred[RIG_MAX_DEFERRED];

/* Guards the table. An entry is never taken out. */
static DEFINE_MUTEX(rig_defer_lock);
static unsigned int rig_deferred_count;

static int rig_defer_power_off(struct generic_pm_domain *genpd)
{
	struct rig_deferred *domain = rig_deferred;

	while (domain->genpd != genpd)
		domain++;

	return READ_ONCE(domain->awaits_consumer) ? -EBUSY : domain->power_off(genpd);
}

static bool rig_defer_consumes(struct device_node *np, struct device_node *provider)
{
	struct of_phandle_iterator it;
	bool found = false;
	int err;

	of_for_each_phandle(&it, err, np, "power-domains", "#power-domain-cells", 0)
		found |= it.node == provider;

	return found;
}

/* @failed has just failed to probe, and still points to its driver. */
static bool rig_defer_is_absent(struct device_node *np, struct device *failed)
{
	struct platform_device *pdev = of_find_device_by_node(np);
	bool absent = !pdev || !READ_ONCE(pdev->dev.driver) || &pdev->dev == failed;

	platform_device_put(pdev);
	return absent;
}

static void rig_defer_update(struct rig_deferred *domain, struct device *failed)
{
	struct device_node *np;
	bool awaits = false;

	lockdep_assert_held(&rig_defer_lock);

	for_each_node_with_property(np, "power-domains") {
		if (of_device_is_available(np) && rig_defer_consumes(np, domain->provider))
			awaits |= rig_defer_is_absent(np, failed);
	}

	WRITE_ONCE(domain->awaits_consumer, awaits);
}

static int rig_defer_bus_event(struct notifier_block *nb, unsigned long event, void *dev)
{
	guard(mutex)(&rig_defer_lock);

	for (unsigned int i = 0; i < rig_deferred_count; i++)
		rig_defer_update(&rig_deferred[i],
				 event == BUS_NOTIFY_DRIVER_NOT_BOUND ? dev : NULL);

	return NOTIFY_OK;
}

static struct notifier_block rig_defer_notifier = { .notifier_call = rig_defer_bus_event };

/* genpd shows a domain only to a device that is in it. */
static struct generic_pm_domain *rig_defer_find_genpd(struct device_node *provider)
{
	struct device *visitor = root_device_register("rig-visitor");
	struct of_phandle_args args = { .np = provider };
	struct generic_pm_domain *genpd;
	int err;

	if (IS_ERR(visitor))
		return ERR_CAST(visitor);

	err = of_genpd_add_device(&args, visitor);
	genpd = err ? ERR_PTR(err) : pd_to_genpd(visitor->pm_domain);
	if (!err)
		pm_genpd_remove_device(visitor);

	root_device_unregister(visitor);
	return genpd;
}

static int rig_defer_add(struct device_node *provider)
{
	struct generic_pm_domain *genpd = rig_defer_find_genpd(provider);
	struct rig_deferred *domain;

	if (IS_ERR(genpd))
		return PTR_ERR(genpd);

	guard(mutex)(&rig_defer_lock);

	if (genpd->flags & GENPD_FLAG_ALWAYS_ON || genpd->power_off == rig_defer_power_off)
		return 0;
	if (rig_deferred_count == RIG_MAX_DEFERRED)
		return -ENOSPC;

	domain = &rig_deferred[rig_deferred_count++];
	*domain = (struct rig_deferred){ of_node_get(provider), genpd, genpd->power_off };
	rig_defer_update(domain, NULL);

	/* The rig's domains are all IRQ-safe, so this is their lock. */
	guard(spinlock_irqsave)(&genpd->slock);
	genpd->power_off = rig_defer_power_off;
	return 0;
}

/* Takes the label of one domain. */
static ssize_t rig_defer_write(struct file *file, const char __user *text, size_t size,
			       loff_t *offset)
{
	struct device_node *np;
	char label[32] = {};

	if (copy_from_user(label, text, min(size, sizeof(label) - 1)))
		return -EFAULT;

	for_each_node_with_property(np, "#power-domain-cells") {
		if (of_property_match_string(np, "label", strim(label)) == 0) {
			int err = rig_defer_add(np);

			of_node_put(np);
			return err ? err : size;
		}
	}

	return -ENOENT;
}

static const struct file_operations rig_defer_fops = {
	.write = rig_defer_write,
};

void rig_defer_register(struct dentry *folder)
{
	bus_register_notifier(&platform_bus_type, &rig_defer_notifier);
	debugfs_create_file("defer_off", 0200, folder, NULL, &rig_defer_fops);
}
