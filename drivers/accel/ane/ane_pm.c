// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Power domains and runtime PM, and the ownership of the engine. The power words
 * are only ever written by genpd.
 *
 * The power has two kinds of holder. The engine's owner has one reference, which
 * it gives up itself for a power cycle. All others come through ane_pm_get(), so
 * that a cycle can keep them out and wait for those that are in.
 *
 * After a short job the owner's reference lingers, for the next to take over.
 * Only ane_pm_try_own() can find it so: whoever waits for the engine ends that.
 */

#include <linux/delay.h>
#include <linux/kmemleak.h>
#include <linux/of.h>
#include <linux/pm_domain.h>
#include <linux/pm_runtime.h>

#include "ane_device.h"

#define ANE_AUTOSUSPEND_MS	1500

/* A holder may be allocating, and reclaim may be waiting for the failed job's fence. */
#define ANE_DRAIN_TIMEOUT_MS	10000

#define ANE_POWER_OFF_TRIES	20
#define ANE_POWER_OFF_PAUSE_US	5000

/* The engine, its domains' devices and its DARTs */
#define ANE_MAX_HOLDERS		(1 + ANE_MAX_DOMAINS + ANE_DART_COUNT)

/* Lists every device that keeps a domain of the engine on, consumers first. */
static unsigned int ane_pm_list_holders(struct ane_device *ane, struct device **holders)
{
	struct dev_pm_domain_list *list = ane->pm.list;
	unsigned int count = 0;

	holders[count++] = ane->dev;
	for (unsigned int i = list->num_pds; i--;)
		holders[count++] = list->pd_devs[i];
	for (unsigned int i = 0; i < ANE_DART_COUNT; i++)
		holders[count++] = ane->dart.devs[i];

	return count;
}

/* Before Linux 7.3, a device that has once failed to resume is never tried again. */
static int ane_pm_resume_failed(struct ane_device *ane)
{
	struct device *holders[ANE_MAX_HOLDERS];
	unsigned int count = ane_pm_list_holders(ane, holders);

	for (unsigned int i = 0; i < count; i++) {
		if (READ_ONCE(holders[i]->power.runtime_error) &&
		    pm_runtime_status_suspended(holders[i]))
			pm_runtime_set_suspended(holders[i]);
	}

	return -EIO;
}

static bool ane_pm_take_lingering(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	if (!ane->pm.lingering)
		return false;

	WRITE_ONCE(ane->pm.lingering, false);
	return true;
}

void ane_pm_own(struct ane_device *ane)
{
	lock_map_acquire(&ane->pm.owner_map);
	down(&ane->pm.owner);

	if (ane_pm_take_lingering(ane)) {
		ane_dart_unmask(ane);
		ane_pm_owner_put(ane);
	}
}

/* For a freezable kernel thread, and what must not begin while the system is going to sleep. */
void ane_pm_own_awake(struct ane_device *ane)
{
	for (;;) {
		wait_event_state(ane->pm.wait, !READ_ONCE(ane->pm.sleeping),
				 (TASK_IDLE | TASK_FREEZABLE));
		ane_pm_own(ane);
		if (!READ_ONCE(ane->pm.sleeping))
			return;

		ane_pm_disown(ane);
	}
}

bool ane_pm_try_own(struct ane_device *ane)
{
	if (down_trylock(&ane->pm.owner))
		return false;

	ane_pm_take_over(ane);
	return true;
}

void ane_pm_disown(struct ane_device *ane)
{
	ane_pm_hand_over(ane);
	up(&ane->pm.owner);
}

/* Powers the engine on for its owner, however its health is. */
int ane_pm_owner_get(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	if (unlikely(ane->gone))
		return -ENODEV;
	if (unlikely(ane->pm.suspended))
		return -ECANCELED;

	if (unlikely(pm_runtime_resume_and_get(ane->dev)))
		return ane_note_error(ane, ane_pm_resume_failed(ane));

	return 0;
}

/* The same in atomic context, if the power is on already. */
bool ane_pm_owner_try_get(struct ane_device *ane)
{
	return ane_pm_take_lingering(ane) || pm_runtime_get_if_active(ane->dev) > 0;
}

void ane_pm_owner_put(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	pm_runtime_put_autosuspend(ane->dev);
}

/*
 * In place of ane_dart_unmask() and ane_pm_owner_put(), which with their opposites
 * would be a quarter of a short job's cost. The engine must be healthy and do no
 * DMA between jobs, and someone must call ane_pm_stop_lingering() soon.
 */
void ane_pm_owner_linger(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	WRITE_ONCE(ane->pm.lingering, true);
}

void ane_pm_stop_lingering(struct ane_device *ane)
{
	if (!READ_ONCE(ane->pm.lingering))
		return;

	ane_pm_own(ane);
	ane_pm_disown(ane);
}

/* Lets the next power-off start another attempt to recover a wedged engine. */
void ane_pm_rearm_recovery(struct ane_device *ane)
{
	WRITE_ONCE(ane->pm.reset_futile, false);
}

static bool ane_pm_try_enter(struct ane_pm *pm)
{
	guard(spinlock)(&pm->lock);

	if (pm->barred)
		return false;

	pm->users++;
	return true;
}

static void ane_pm_leave(struct ane_pm *pm)
{
	guard(spinlock)(&pm->lock);

	if (!--pm->users)
		wake_up_all(&pm->wait);
}

static bool ane_pm_unused(struct ane_pm *pm)
{
	guard(spinlock)(&pm->lock);

	return !pm->users;
}

static void ane_pm_bar(struct ane_pm *pm, bool barred)
{
	guard(spinlock)(&pm->lock);

	pm->barred = barred;
	wake_up_all(&pm->wait);
}

struct ane_device *ane_pm_get(struct ane_device *ane)
{
	struct ane_pm *pm = &ane->pm;
	int ret = -ENODEV;

	wait_event(pm->wait, ane_pm_try_enter(pm));

	if (!READ_ONCE(ane->gone))
		ret = pm_runtime_resume_and_get(ane->dev) ? ane_pm_resume_failed(ane) : 0;
	if (ret) {
		ane_pm_leave(pm);
		return ERR_PTR(ret);
	}

	ane_pm_rearm_recovery(ane);
	return ane;
}

/* Takes what ane_pm_get() returned. */
void ane_pm_put(struct ane_device *ane)
{
	if (IS_ERR(ane))
		return;

	pm_runtime_put_autosuspend(ane->dev);
	ane_pm_leave(&ane->pm);
}

static void ane_pm_wake_work(struct work_struct *work)
{
	ane_pm_put(ane_pm_get(container_of(work, struct ane_device, pm.wake_work)));
}

/* Returns once the power is on, if it can be. It then stays on for the usual idle time. */
void ane_pm_wake(struct ane_device *ane)
{
	queue_work(system_highpri_wq, &ane->pm.wake_work);
	flush_work(&ane->pm.wake_work);
}

/* Waits for those who got the power before the device was gone. */
void ane_pm_drain(struct ane_device *ane)
{
	wait_event(ane->pm.wait, ane_pm_unused(&ane->pm));
}

/*
 * Turns off now every domain that nothing holds. Two things would otherwise keep
 * one on for a while:
 *
 * - When the engine suspends, runtime PM only queues the suspend of the devices
 *   that it depends on: its domains' devices and its DARTs. So suspend each.
 * - genpd tries to turn a domain off as each device in it suspends. When two do
 *   so at once, each can see the other as still awake, and nobody tries again.
 *   So wake and suspend one device of each domain that is still on.
 */
static void ane_pm_turn_off_unused(struct ane_device *ane)
{
	struct device *holders[ANE_MAX_HOLDERS];
	unsigned int count = ane_pm_list_holders(ane, holders);
	unsigned int i;

	for (i = 0; i < count; i++)
		pm_runtime_suspend(holders[i]);

	for_each_set_bit(i, &ane->pm.resetting, ane->pm.count) {
		struct device *dev = ane->pm.domains[i].dev;

		if (!dev_pm_genpd_is_on(dev))
			continue;

		pm_runtime_get_sync(dev);
		pm_runtime_put_sync_suspend(dev);
	}
}

static bool ane_pm_power_off(struct ane_device *ane, const bool *seen_off)
{
	for (unsigned int try = 0; try < ANE_POWER_OFF_TRIES; try++) {
		ane_pm_turn_off_unused(ane);
		if (READ_ONCE(*seen_off))
			return true;

		fsleep(ANE_POWER_OFF_PAUSE_US);
	}

	return false;
}

/**
 * ane_pm_cycle_until() - Take the power away, see that it went, and bring it back
 * @ane: The device.
 * @seen_off: &ane_pm.was_reset or &ane_pm.blank, for the domains that must go off.
 *
 * The caller owns the engine and has one runtime-PM reference, and still has it
 * afterwards, whatever the result. Any other would keep the power on, so those of
 * the driver are drained, and user space's are set aside: ``on`` in a
 * ``power/control``, and a negative autosuspend delay.
 *
 * Return: 0; -EBUSY if the power stayed on; -EIO if it did not come back.
 */
static int ane_pm_cycle_until(struct ane_device *ane, bool *seen_off)
{
	struct device *holders[ANE_MAX_HOLDERS];
	unsigned int count = ane_pm_list_holders(ane, holders);
	struct ane_pm *pm = &ane->pm;
	unsigned long forbidden = 0;
	unsigned int i;
	int ret;

	ane_pm_assert_owner(ane);

	ane_pm_bar(pm, true);
	wait_event_timeout(pm->wait, ane_pm_unused(pm), msecs_to_jiffies(ANE_DRAIN_TIMEOUT_MS));

	for (i = 0; i < count; i++) {
		if (!holders[i]->power.runtime_auto) {
			__set_bit(i, &forbidden);
			pm_runtime_allow(holders[i]);
		}
	}
	pm_runtime_dont_use_autosuspend(ane->dev);

	WRITE_ONCE(*seen_off, false);
	pm_runtime_put_sync_suspend(ane->dev);
	ret = ane_pm_power_off(ane, seen_off) ? 0 : -EBUSY;
	if (pm_runtime_get_sync(ane->dev) < 0)
		ret = ane_pm_resume_failed(ane);

	pm_runtime_use_autosuspend(ane->dev);
	for_each_set_bit(i, &forbidden, count)
		pm_runtime_forbid(holders[i]);
	ane_pm_bar(pm, false);

	return ret;
}

int ane_pm_cycle(struct ane_device *ane)
{
	return ane_pm_cycle_until(ane, &ane->pm.was_reset);
}

/* Enough to clear on-chip memory, and possible even where the DARTs keep the task manager on. */
int ane_pm_cycle_datapath(struct ane_device *ane)
{
	return ane_pm_cycle_until(ane, &ane->pm.blank);
}

static void ane_pm_note_off(struct ane_device *ane)
{
	struct ane_pm *pm = &ane->pm;
	unsigned long off = READ_ONCE(pm->off);

	if ((off & pm->compute) == pm->compute)
		WRITE_ONCE(pm->blank, true);

	if ((off & pm->resetting) == pm->resetting) {
		WRITE_ONCE(pm->was_reset, true);
		if (ane_is_wedged(ane) && !READ_ONCE(pm->reset_futile))
			queue_work(system_freezable_wq, &pm->reset_work);
	}
}

static int ane_pm_domain_event(struct notifier_block *nb, unsigned long event, void *unused)
{
	struct ane_domain *domain = container_of(nb, struct ane_domain, notifier);
	struct ane_device *ane = domain->ane;
	struct ane_pm *pm = &ane->pm;
	unsigned int index = domain - pm->domains;

	if (event == GENPD_NOTIFY_PRE_ON)
		clear_bit(index, &pm->off);

	/* Fully ordered, so that of two domains going off at once, one sees both. */
	if (event == GENPD_NOTIFY_OFF && !test_and_set_bit(index, &pm->off))
		ane_pm_note_off(ane);

	if (!ane->backend->domain_event)
		return NOTIFY_OK;

	return notifier_from_errno(ane->backend->domain_event(ane, domain->label, event));
}

/* The domain is entry @entry of @consumer's, and @dev is attached to it. */
static int ane_pm_watch_domain(struct ane_device *ane, struct device *consumer, unsigned int entry,
			       struct device *dev)
{
	struct device_node *np __free(device_node) =
		of_parse_phandle(consumer->of_node, "power-domains", entry);
	unsigned int index = ane->pm.count;
	struct ane_domain *domain = &ane->pm.domains[index];
	int ret;

	ret = of_property_read_string(np, "label", &domain->label);
	if (!ret)
		ret = of_property_read_u32(np, "reg", &domain->offset);
	if (ret)
		return ret;

	/* Some trees list pms_sram, which a coprocessor keeps on, or make ane_sys_mpm always-on. */
	if (strstarts(domain->label, "ane_") && !strstarts(domain->label, "ane_sys_mpm"))
		ane->pm.resetting |= BIT(index);
	if (strstarts(domain->label, "ane_set"))
		ane->pm.compute |= BIT(index);

	domain->ane = ane;
	domain->dev = dev;
	domain->notifier.notifier_call = ane_pm_domain_event;
	ret = dev_pm_genpd_add_notifier(dev, &domain->notifier);
	if (!ret)
		ane->pm.count++;

	return ret;
}

/*
 * Makes the domains come on in the order listed, and go off in reverse. Otherwise
 * a leaf can be the last to go, and genpd then locks all its ancestors at once,
 * which on an M2 are more than lockdep can nest.
 */
static int ane_pm_order_domain(struct ane_pm *pm, unsigned int index)
{
	struct device **devs = pm->list->pd_devs;

	if (index &&
	    !device_link_add(devs[index], devs[index - 1], DL_FLAG_STATELESS | DL_FLAG_PM_RUNTIME))
		return -ENOMEM;

	return 0;
}

static void ane_pm_unwatch_domains(struct ane_pm *pm)
{
	for (unsigned int i = 0; i < pm->count; i++)
		dev_pm_genpd_remove_notifier(pm->domains[i].dev);
}

static void ane_pm_detach_domains(struct ane_pm *pm)
{
	ane_pm_unwatch_domains(pm);
	dev_pm_domain_detach_list(pm->list);
}

/*
 * The domains' own probing leaves them on, and attaching only queues the work that
 * turns them off. If we got the power before that ran, the back end would never
 * hear of it coming on.
 */
static void ane_pm_start_off(struct ane_pm *pm)
{
	for (unsigned int i = pm->list->num_pds; i--;) {
		struct device *dev = pm->list->pd_devs[i];

		if (!dev_pm_genpd_is_on(dev))
			continue;

		pm_runtime_get_sync(dev);
		pm_runtime_put_sync_suspend(dev);
	}
}

static bool ane_pm_are_off(struct ane_pm *pm, unsigned long mask)
{
	unsigned int i;

	for_each_set_bit(i, &mask, pm->count) {
		if (dev_pm_genpd_is_on(pm->domains[i].dev))
			return false;
	}

	return true;
}

/* Leaves the power off. */
int ane_pm_init(struct ane_device *ane)
{
	static struct lock_class_key owner_key;
	struct device *dev = ane->dev;
	struct ane_pm *pm = &ane->pm;
	int count, ret;

	sema_init(&pm->owner, 1);
	lockdep_init_map(&pm->owner_map, "ane_owner", &owner_key, 0);
	spin_lock_init(&pm->lock);
	init_waitqueue_head(&pm->wait);
	INIT_WORK(&pm->wake_work, ane_pm_wake_work);

	count = of_count_phandle_with_args(dev->of_node, "power-domains", "#power-domain-cells");
	if (count < 2 || count > ANE_MAX_DOMAINS)
		return dev_err_probe(dev, -ENODEV,
				     "the device tree gives the engine %d power domains\n",
				     max(count, 0));

	ret = dev_pm_domain_attach_list(dev, NULL, &pm->list);
	if (ret < 0)
		return dev_err_probe(dev, ret, "can't attach the power domains\n");

	for (unsigned int i = 0; i < count; i++) {
		ret = ane_pm_order_domain(pm, i);
		if (!ret)
			ret = ane_pm_watch_domain(ane, dev, i, pm->list->pd_devs[i]);
		if (ret) {
			ane_pm_detach_domains(pm);
			return dev_err_probe(dev, ret, "can't set up power domain %u\n", i);
		}
	}

	if (!pm->compute)
		pm->compute = pm->resetting;

	/* The engine does not list ane_sys, but the first DART is in it. */
	if (ane->soc->reset_needs_sys) {
		ret = ane_pm_watch_domain(ane, ane->dart.devs[0], 0, ane->dart.devs[0]);
		if (ret) {
			ane_pm_detach_domains(pm);
			return dev_err_probe(dev, ret, "can't watch the DARTs' power domain\n");
		}
		pm->resetting |= BIT(pm->count - 1);
	}

	if (ane->backend->domain_event)
		ane_pm_start_off(pm);

	/* An earlier binding may have failed to take the power away from its last job's data. */
	pm->blank = ane_pm_are_off(pm, pm->compute);

	pm_runtime_set_autosuspend_delay(dev, ANE_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);
	return 0;
}

/* As far as nothing holds it. */
void ane_pm_power_off_now(struct ane_device *ane)
{
	pm_runtime_dont_use_autosuspend(ane->dev);
	ane_pm_turn_off_unused(ane);
}

void ane_pm_fini(struct ane_device *ane)
{
	ane_pm_power_off_now(ane);
	pm_runtime_disable(ane->dev);
	pm_runtime_set_suspended(ane->dev);
	ane_pm_detach_domains(&ane->pm);
}

/* In place of ane_pm_fini(), leaves the domains and the DARTs on until reboot. */
void ane_pm_abandon(struct ane_device *ane)
{
	struct device *holders[ANE_MAX_HOLDERS];
	unsigned int count = ane_pm_list_holders(ane, holders);

	for (unsigned int i = 0; i < count; i++)
		pm_runtime_get_noresume(holders[i]);

	pm_runtime_disable(ane->dev);
	ane_pm_unwatch_domains(&ane->pm);
	kmemleak_not_leak(ane->pm.list);
}

/* Going down needs no register write, and none is known to be safe. */
int ane_pm_runtime_suspend(struct device *dev)
{
	return 0;
}

/*
 * The registers may or may not have survived, so they are set up every time.
 * A hung engine is left alone: after a fault, reading it can hang the machine.
 */
int ane_pm_runtime_resume(struct device *dev)
{
	struct ane_device *ane = dev_get_drvdata(dev);

	if (ane->backend->setup && ane_is_healthy(ane))
		ane->backend->setup(ane);

	return 0;
}
