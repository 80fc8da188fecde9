/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_PM_H
#define ANE_PM_H

#include <linux/cleanup.h>
#include <linux/err.h>
#include <linux/lockdep.h>
#include <linux/notifier.h>
#include <linux/pm.h>
#include <linux/semaphore.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#define ANE_MAX_DOMAINS	12

struct ane_device;

/**
 * struct ane_domain - One of the engine's power domains
 * @ane: The device.
 * @dev: A device in the domain.
 * @label: Its name in the device tree.
 * @offset: Where its word is in the power manager.
 * @notifier: Told when it goes on or off.
 */
struct ane_domain {
	struct ane_device *ane;
	struct device *dev;
	const char *label;
	u32 offset;
	struct notifier_block notifier;
};

/**
 * struct ane_pm - Power, and who may use the engine
 * @owner: Whoever holds this owns the engine. It is a semaphore because a job
 *         takes it in one context and gives it up in another. A client can be
 *         starved of the CPU, so it only ever holds this with preemption off.
 * @owner_map: Stands for @owner, which lockdep does not track.
 * @lingering: The last owner left its hold on the power, and the DARTs' interrupt
 *             masked, for the next job. Written by the engine's owner.
 * @list: The devices that stand for the domains.
 * @domains: The domains, in the same order, and then any that is only watched.
 * @count: How many of @domains are watched.
 * @resetting: The mask of those that must all be off to reset the engine.
 * @compute: The mask of those that hold the datapath and its memory.
 * @off: The mask of those that are off. Changed with atomic bit operations.
 * @was_reset: All of @resetting have been off since this was last cleared.
 * @blank: The same for @compute, so the engine holds no job's data.
 * @reset_work: Recovery's, queued when @was_reset is set on a wedged engine.
 * @reset_futile: Don't queue it: the engine did not come back from a power cycle,
 *                and nobody has used the device since. Without this, each
 *                attempt's power-off would start another.
 * @lock: Guards @users and @barred.
 * @users: Holders of the power other than the engine's owner.
 * @barred: A power cycle is under way, and they must wait.
 * @wait: Woken when either changes.
 * @wake_work: Powers the engine on for a client, who must not hold up a power cycle.
 * @sleep_notifier: Told before and after system sleep.
 * @sleeping: We are between those two.
 * @suspended: Devices are going to sleep or waking. Belongs to the engine's owner.
 */
struct ane_pm {
	struct semaphore owner;
	struct lockdep_map owner_map;
	bool lingering;

	struct dev_pm_domain_list *list;
	struct ane_domain domains[ANE_MAX_DOMAINS + 1];
	unsigned int count;
	unsigned long resetting;
	unsigned long compute;
	unsigned long off;
	bool was_reset;
	bool blank;
	struct work_struct reset_work;
	bool reset_futile;

	spinlock_t lock; /* guards users and barred */
	unsigned int users;
	bool barred;
	wait_queue_head_t wait;
	struct work_struct wake_work;

	struct notifier_block sleep_notifier;
	bool sleeping;
	bool suspended;
};

int ane_pm_init(struct ane_device *ane);
void ane_pm_fini(struct ane_device *ane);
void ane_pm_abandon(struct ane_device *ane);
struct ane_device *ane_pm_get(struct ane_device *ane);
void ane_pm_put(struct ane_device *ane);
void ane_pm_drain(struct ane_device *ane);
void ane_pm_rearm_recovery(struct ane_device *ane);
void ane_pm_wake(struct ane_device *ane);
void ane_pm_power_off_now(struct ane_device *ane);
int ane_pm_cycle(struct ane_device *ane);
int ane_pm_cycle_datapath(struct ane_device *ane);
int ane_pm_runtime_suspend(struct device *dev);
int ane_pm_runtime_resume(struct device *dev);

void ane_pm_own(struct ane_device *ane);
void ane_pm_own_awake(struct ane_device *ane);
bool ane_pm_try_own(struct ane_device *ane);
void ane_pm_disown(struct ane_device *ane);
int ane_pm_owner_get(struct ane_device *ane);
bool ane_pm_owner_try_get(struct ane_device *ane);
void ane_pm_owner_put(struct ane_device *ane);
void ane_pm_owner_linger(struct ane_device *ane);
void ane_pm_stop_lingering(struct ane_device *ane);

/* A running job passes the engine from one context to the next. These only tell lockdep. */
#define ane_pm_hand_over(ane)		lock_map_release(&(ane)->pm.owner_map)
#define ane_pm_take_over(ane)		lock_map_acquire_try(&(ane)->pm.owner_map)
#define ane_pm_assert_owner(ane)	lockdep_assert(lock_is_held(&(ane)->pm.owner_map))

DEFINE_GUARD(ane_owner, struct ane_device *, ane_pm_own(_T), ane_pm_disown(_T))
DEFINE_GUARD(ane_owner_awake, struct ane_device *, ane_pm_own_awake(_T), ane_pm_disown(_T))

/*
 * Holds the power around IOMMU calls, which would otherwise wake the DARTs one
 * by one. Must not nest. A flush ignores an error, since apple-dart looks after
 * its own power.
 */
DEFINE_CLASS(ane_pm, struct ane_device *, ane_pm_put(_T), ane_pm_get(ane), struct ane_device *ane)
DEFINE_CLASS_IS_COND_GUARD(ane_pm);

#endif
