// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Holds a reference to a device's core dump, as the worker that deletes one does for a moment. */

#include <linux/debugfs.h>
#include <linux/platform_device.h>
#include <linux/string.h>
#include <linux/sysfs.h>
#include <linux/uaccess.h>

#include "rig.h"

static ssize_t rig_dump_write(struct file *file, const char __user *text, size_t size,
			      loff_t *offset)
{
	struct kernfs_node *link;
	char name[64] = {};
	struct device *dev;

	if (file->private_data)
		return -EBUSY;
	if (copy_from_user(name, text, min(size, sizeof(name) - 1)))
		return -EFAULT;

	dev = bus_find_device_by_name(&platform_bus_type, NULL, name);
	if (!dev)
		return -ENODEV;

	link = sysfs_get_dirent(dev->kobj.sd, "devcoredump");
	put_device(dev);
	if (!link)
		return -ENOENT;

	file->private_data = kobject_get(link->symlink.target_kn->priv);
	sysfs_put(link);
	return size;
}

static int rig_dump_release(struct inode *inode, struct file *file)
{
	kobject_put(file->private_data);
	return 0;
}

const struct file_operations rig_dump_fops = {
	.write = rig_dump_write,
	.release = rig_dump_release,
};
