// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What the guest needs from its kernel. It stays loaded until power-off. */

#include <linux/debugfs.h>
#include <linux/device/driver.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>

#include "rig.h"

/* As in model/include/ane_control.h, which needs a C library. */
#define ANE_CONTROL_BASE	0x0b000000
#define ANE_CONTROL_SIZE	0x4000

static int rig_control_mmap(struct file *file, struct vm_area_struct *vma)
{
	vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	return vm_iomap_memory(vma, ANE_CONTROL_BASE, ANE_CONTROL_SIZE);
}

static const struct file_operations rig_control_fops = {
	.owner = THIS_MODULE,
	.mmap = rig_control_mmap,
};

static struct miscdevice rig_control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ane-rig",
	.fops = &rig_control_fops,
	.mode = 0666,
};

/* Returns when every probe that can finish has finished, deferred ones included. */
static int rig_settle(void *data, u64 value)
{
	wait_for_device_probe();
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(rig_settle_fops, NULL, rig_settle, "%llu\n");

/* Suspend resets a virtio device, and 9p, which holds the root, never recovers. */
static void __init rig_keep_virtio_awake(void)
{
	struct device_node *np;

	for_each_compatible_node(np, NULL, "virtio,mmio") {
		struct platform_device *pdev = of_find_device_by_node(np);

		if (pdev) {
			dev_pm_syscore_device(&pdev->dev, true);
			platform_device_put(pdev);
		}
	}
}

static int __init rig_init(void)
{
	struct dentry *folder = debugfs_create_dir("rig", NULL);
	int err;

	err = misc_register(&rig_control);
	if (err)
		goto remove_folder;

	err = rig_importer_register(folder);
	if (err)
		goto remove_control;

	err = rig_cpufreq_register();
	if (err)
		goto remove_importer;

	rig_keep_virtio_awake();

	debugfs_create_file_unsafe("settle", 0200, folder, NULL, &rig_settle_fops);
	debugfs_create_file("hold_dump", 0200, folder, NULL, &rig_dump_fops);
	debugfs_create_file("provoke", 0200, folder, NULL, &rig_provoke_fops);
	rig_counter_register(folder);
	rig_defer_register(folder);
	rig_fence_register(folder);
	rig_stall_register(folder);
	return 0;

remove_importer:
	rig_importer_unregister();
remove_control:
	misc_deregister(&rig_control);
remove_folder:
	debugfs_remove(folder);
	return err;
}
module_init(rig_init);

MODULE_DESCRIPTION("Support for the guest of the Apple Neural Engine test rig");
MODULE_IMPORT_NS("DMA_BUF");
MODULE_LICENSE("Dual MIT/GPL");
