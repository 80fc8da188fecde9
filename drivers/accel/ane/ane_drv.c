// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Apple Neural Engine: probe, remove, and the node's entry points.
 */

#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_ioctl.h>

#include "ane_bo.h"
#include "ane_debugfs.h"
#include "ane_device.h"
#include "ane_dmabuf.h"
#include "ane_file.h"
#include "ane_gem.h"
#include "ane_h13.h"
#include "ane_h14.h"
#include "ane_job.h"
#include "ane_query.h"
#include "ane_queue.h"
#include "ane_run.h"
#include "ane_sleep.h"
#include "ane_submit.h"
#include "ane_sysfs.h"

#define ANE_DESCRIPTION		"Apple Neural Engine driver"

/* An Ultra's second die, which has never run anything, is this far above the first. */
#define ANE_DIE_STRIDE		0x2000000000ULL

static const struct drm_ioctl_desc ane_ioctls[] = {
	DRM_IOCTL_DEF_DRV(ANE_BO_INIT, ane_bo_init_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_BO_FREE, ane_bo_free_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_SUBMIT, ane_submit_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_QUERY, ane_query_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_PROGRAM_CREATE, ane_program_create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_PROGRAM_DESTROY, ane_program_destroy_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_RUN, ane_run_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_BO_GET_ERROR, ane_bo_get_error_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ANE_BO_SET_ERROR, ane_bo_set_error_ioctl, DRM_RENDER_ALLOW),
};

/*
 * What drm_ioctl() does to take an argument of any size is an eighth of a short
 * job's cost. These two calls give nothing back in theirs.
 */
static __always_inline long ane_job_ioctl(struct file *filp, drm_ioctl_t *func, void *args,
					  size_t size, unsigned long arg)
{
	if (copy_from_user(args, (void __user *)arg, size))
		return -EFAULT;

	return drm_ioctl_kernel(filp, func, args, DRM_RENDER_ALLOW);
}

/*
 * The core lets an accel node make the calls of a display's primary node, some of
 * which follow a master that it does not have. Hold it to a render node's rules.
 */
static long ane_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	unsigned int flags;

	if (cmd == DRM_IOCTL_ANE_RUN) {
		struct drm_ane_run args __uninitialized;

		return ane_job_ioctl(filp, ane_run_ioctl, &args, sizeof(args), arg);
	}
	if (cmd == DRM_IOCTL_ANE_SUBMIT) {
		struct drm_ane_submit args __uninitialized;

		return ane_job_ioctl(filp, ane_submit_ioctl, &args, sizeof(args), arg);
	}

	if (DRM_IOCTL_TYPE(cmd) == DRM_IOCTL_BASE && drm_ioctl_flags(DRM_IOCTL_NR(cmd), &flags) &&
	    !(flags & DRM_RENDER_ALLOW))
		return -EACCES;

	return drm_ioctl(filp, cmd, arg);
}

/* No compat_ioctl: these chips run no 32-bit code, and it would get around the rule above. */
static const struct file_operations ane_fops = {
	.owner = THIS_MODULE,
	.open = ane_file_open_node,
	.release = drm_release,
	.unlocked_ioctl = ane_ioctl,
	.poll = drm_poll,
	.read = drm_read,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	.show_fdinfo = drm_show_fdinfo,
	.fop_flags = FOP_UNSIGNED_OFFSET,
};

static const struct drm_driver ane_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.open = ane_file_open,
	.postclose = ane_file_close,
	.show_fdinfo = ane_file_show_fdinfo,
	.gem_create_object = ane_gem_create_object,
	.prime_handle_to_fd = ane_file_export,
	.gem_prime_import = ane_dmabuf_import,
	.gem_prime_import_sg_table = ane_dmabuf_import_sg_table,
	.ioctls = ane_ioctls,
	.num_ioctls = ARRAY_SIZE(ane_ioctls),
	.fops = &ane_fops,
	.name = ANE_DRIVER_NAME,
	.desc = ANE_DESCRIPTION,
	/*
	 * The interface's version, with which the release's begins. Existing
	 * libraries read other major versions as other interfaces.
	 */
	.major = 1,
	.minor = 2,
};

/* By the machine's compatible, since the engine's is one for all of T600x. */
static const struct of_device_id ane_socs[] = {
	{ .compatible = "apple,t8103", .data = &ane_soc_t8103 },
	{ .compatible = "apple,t6000", .data = &ane_soc_t6000 },
	{ .compatible = "apple,t6001", .data = &ane_soc_t6001 },
	{ .compatible = "apple,t6002", .data = &ane_soc_t6002 },
	{ .compatible = "apple,t8112", .data = &ane_soc_t8112 },
	{ .compatible = "apple,t6020", .data = &ane_soc_t6020 },
	{ .compatible = "apple,t6021", .data = &ane_soc_t6021 },
	{ .compatible = "apple,t6022", .data = &ane_soc_t6022 },
	{}
};

static int ane_check_platform(struct platform_device *pdev, const struct ane_soc *soc)
{
	struct resource *res = platform_get_resource(pdev, IORESOURCE_MEM, 0);
	struct device *dev = &pdev->dev;

	if (!IS_ENABLED(CONFIG_PAGE_SIZE_16KB))
		return dev_err_probe(dev, -ENODEV,
				     "the engine's IOMMU needs a kernel with 16 KiB pages, not %lu KiB\n",
				     PAGE_SIZE / SZ_1K);
	if (!soc)
		return dev_err_probe(dev, -ENODEV, "this chip is not supported\n");
	if (res && res->start >= ANE_DIE_STRIDE) {
		dev_info(dev, "leaving the second die's engine alone\n");
		return -ENODEV;
	}

	return 0;
}

/* Everything that needs no power, and that the DRM device's release undoes. */
static int ane_init_software(struct ane_device *ane)
{
	int ret;

	ret = ane_dart_init(ane);
	if (ret)
		return ret;

	ret = ane_bo_device_init(ane);
	if (ret)
		return ret;

	ane_iommu_init(ane);
	ane_recovery_init(ane);
	ane_coredump_init(ane);

	ret = ane->backend->init(ane);
	if (ret)
		return ret;

	ret = ane_engine_init(ane);
	if (ret)
		return ret;

	ret = ane_queue_init(ane);
	if (ret)
		return ret;

	return ane_boost_init(ane);
}

static int ane_claim_hardware(struct ane_device *ane)
{
	int ret;

	ACQUIRE(ane_pm, pm)(ane);
	ret = ACQUIRE_ERR(ane_pm, &pm);
	if (ret)
		return dev_err_probe(ane->dev, ret, "can't power the engine on\n");

	ret = ane_iommu_claim(ane);
	return ret ? dev_err_probe(ane->dev, ret, "can't claim the DARTs\n") : 0;
}

/* Waits for the running job, and makes all others fail. */
static void ane_quiesce(struct ane_device *ane)
{
	scoped_guard(ane_owner, ane) {
		if (!ane_is_healthy(ane))
			ane_recovery_reset(ane);
		else
			ane_recovery_stop_engine(ane);

		WRITE_ONCE(ane->gone, true);
	}

	ane_pm_drain(ane);
	ane_engine_fini(ane);
	ane_recovery_fini(ane);
	ane_coredump_flush(ane);
	ane_boost_fini(ane);
}

static void ane_release_hardware(struct ane_device *ane)
{
	ane_quiesce(ane);

	if (ane->backend->fini)
		ane->backend->fini(ane);

	if (!ane_is_healthy(ane) || ane->firmware_running) {
		/* The DARTs stay claimed, which is how the next binding learns of this. */
		dev_warn(ane->dev, "the engine is still wedged, so its memory is not freed\n");
		if (ane->recovery.job)
			ane_job_abandon(ane->recovery.job);
		ane_iommu_abandon(ane);
	} else {
		ane_iommu_release(ane);
	}

	/* Taking the power from firmware that was not stopped has never been tried. */
	if (ane->firmware_running)
		ane_pm_abandon(ane);
	else
		ane_pm_fini(ane);
}

static int ane_probe(struct platform_device *pdev)
{
	const struct ane_soc *soc = of_machine_get_match_data(ane_socs);
	struct ane_device *ane;
	int ret;

	ret = ane_check_platform(pdev, soc);
	if (ret)
		return ret;

	ane = devm_drm_dev_alloc(&pdev->dev, &ane_drm_driver, struct ane_device, drm);
	if (IS_ERR(ane))
		return PTR_ERR(ane);

	ane->dev = &pdev->dev;
	ane->soc = soc;
	ane->backend = soc->backend;
	platform_set_drvdata(pdev, ane);

	ret = ane_init_software(ane);
	if (ret)
		return ret;

	ret = ane_pm_init(ane);
	if (ret)
		return ret;

	ret = ane_claim_hardware(ane);
	if (ret) {
		ane_recovery_fini(ane);
		ane_pm_fini(ane);
		return ret;
	}

	ret = ane_sleep_init(ane);
	if (!ret)
		ret = drm_dev_register(&ane->drm, 0);
	if (ret) {
		ane_sleep_fini(ane);
		ane_release_hardware(ane);
		return ret;
	}

	ane_debugfs_init(ane);

	if (ane->iommu.inherited) {
		dev_warn(ane->dev, "the engine was left wedged\n");
		guard(ane_owner)(ane);
		ane_recovery_reset(ane);
	}

	return 0;
}

static void ane_remove(struct platform_device *pdev)
{
	struct ane_device *ane = platform_get_drvdata(pdev);

	drm_dev_unplug(&ane->drm);
	ane_sleep_fini(ane);
	ane_release_hardware(ane);
}

/* The next kernel may find the engine as we leave it: idle, and if possible without power. */
static void ane_shutdown(struct platform_device *pdev)
{
	struct ane_device *ane = platform_get_drvdata(pdev);

	/* The core's own reference would keep a firmware from being stopped. */
	pm_runtime_put_noidle(ane->dev);
	ane_quiesce(ane);
	if (!ane->firmware_running)
		ane_pm_power_off_now(ane);
	pm_runtime_get_noresume(ane->dev);
}

static const struct of_device_id ane_of_match[] = {
	{ .compatible = "apple,t8103-ane" },
	{ .compatible = "apple,t6000-ane" },
	{ .compatible = "apple,t8112-ane" },
	{ .compatible = "apple,t6020-ane" },
	{ .compatible = "apple,t6021-ane" },
	{ .compatible = "apple,t6022-ane" },
	{}
};
MODULE_DEVICE_TABLE(of, ane_of_match);

static struct platform_driver ane_platform_driver = {
	.probe = ane_probe,
	.remove = ane_remove,
	.shutdown = ane_shutdown,
	.driver_managed_dma = true,
	.driver = {
		.name = ANE_DRIVER_NAME,
		.of_match_table = ane_of_match,
		.pm = pm_ptr(&ane_sleep_pm_ops),
		.dev_groups = ane_sysfs_groups,
	},
};

static int __init ane_init(void)
{
	const struct ane_soc *soc = of_machine_get_match_data(ane_socs);
	int ret;

	if (ane_bringup)
		add_taint(TAINT_USER, LOCKDEP_STILL_OK);

	/* remove() can't refuse, so this is the only way to. */
	if (soc && soc->backend->can_stop && !soc->backend->can_stop(soc))
		ane_platform_driver.driver.suppress_bind_attrs = true;

	ret = ane_job_module_init();
	if (ret)
		return ret;

	ret = platform_driver_register(&ane_platform_driver);
	if (ret)
		ane_job_module_exit();

	return ret;
}
module_init(ane_init);

static void __exit ane_exit(void)
{
	platform_driver_unregister(&ane_platform_driver);
	ane_job_module_exit();
	ane_dmabuf_module_exit();
}
module_exit(ane_exit);

MODULE_DESCRIPTION(ANE_DESCRIPTION);
MODULE_SOFTDEP("pre: apple-dart");
MODULE_IMPORT_NS("DMA_BUF");
MODULE_LICENSE("Dual MIT/GPL");
