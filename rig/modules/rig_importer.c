// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A device that does not snoop the CPU's caches, as a Mac's display and camera
 * don't. Writing a dma-buf's descriptor maps that for it until the file is closed.
 */

#include <linux/debugfs.h>
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#include "rig.h"

static struct platform_device *rig_importer;

struct rig_import {
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
};

static int rig_import_map(struct rig_import *import, struct dma_buf *buffer)
{
	import->attachment = dma_buf_attach(buffer, &rig_importer->dev);
	if (IS_ERR(import->attachment))
		return PTR_ERR(import->attachment);

	import->table = dma_buf_map_attachment_unlocked(import->attachment, DMA_BIDIRECTIONAL);
	if (IS_ERR(import->table))
		dma_buf_detach(buffer, import->attachment);

	return PTR_ERR_OR_ZERO(import->table);
}

static ssize_t rig_importer_write(struct file *file, const char __user *text, size_t size,
				  loff_t *offset)
{
	struct rig_import *import __free(kfree) = kzalloc_obj(*import);
	struct dma_buf *buffer;
	int fd, err;

	if (!import)
		return -ENOMEM;
	if (file->private_data)
		return -EBUSY;

	err = kstrtoint_from_user(text, size, 10, &fd);
	if (err)
		return err;

	buffer = dma_buf_get(fd);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);

	err = rig_import_map(import, buffer);
	if (err) {
		dma_buf_put(buffer);
		return err;
	}

	file->private_data = no_free_ptr(import);
	return size;
}

static int rig_importer_release(struct inode *inode, struct file *file)
{
	struct rig_import *import = file->private_data;
	struct dma_buf *buffer;

	if (!import)
		return 0;

	buffer = import->attachment->dmabuf;
	dma_buf_unmap_attachment_unlocked(import->attachment, import->table, DMA_BIDIRECTIONAL);
	dma_buf_detach(buffer, import->attachment);
	dma_buf_put(buffer);
	kfree(import);
	return 0;
}

static const struct file_operations rig_importer_fops = {
	.write = rig_importer_write,
	.release = rig_importer_release,
};

int rig_importer_register(struct dentry *folder)
{
	const struct platform_device_info info = {
		.name = "rig-importer",
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	};

	rig_importer = platform_device_register_full(&info);
	if (IS_ERR(rig_importer))
		return PTR_ERR(rig_importer);

	dma_set_max_seg_size(&rig_importer->dev, UINT_MAX);
	debugfs_create_file("import", 0200, folder, NULL, &rig_importer_fops);
	return 0;
}

void rig_importer_unregister(void)
{
	platform_device_unregister(rig_importer);
}
