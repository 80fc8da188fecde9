// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * apple-dart logs a translation fault, clears it and tells no one, while the
 * job stalls. So the DARTs' interrupt is masked during a job, and the latches
 * are read here.
 */

#include <linux/interrupt.h>
#include <linux/iommu.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/unroll.h>

#include "ane_device.h"

static void ane_dart_put(void *dev)
{
	put_device(dev);
}

static int ane_dart_find(struct ane_device *ane, unsigned int index)
{
	struct platform_device *pdev;
	struct of_phandle_args args;
	struct resource *res;
	int ret;

	ret = of_parse_phandle_with_args(ane->dev->of_node, "iommus", "#iommu-cells", index, &args);
	if (ret)
		return ret;

	pdev = of_find_device_by_node(args.np);
	of_node_put(args.np);
	if (!pdev)
		return -ENODEV;

	ret = devm_add_action_or_reset(ane->dev, ane_dart_put, &pdev->dev);
	if (ret)
		return ret;
	ane->dart.devs[index] = &pdev->dev;

	/* apple-dart has requested the region. */
	res = platform_get_resource(pdev, IORESOURCE_MEM, 0);
	if (!res)
		return -ENODEV;

	ane->dart.regs[index] = ane_ioremap_shared(ane, res);
	return ane->dart.regs[index] ? 0 : -ENOMEM;
}

int ane_dart_init(struct ane_device *ane)
{
	struct device *dev = ane->dev;
	int count, ret;

	count = of_count_phandle_with_args(dev->of_node, "iommus", "#iommu-cells");
	if (count != ANE_DART_COUNT)
		return dev_err_probe(dev, -ENODEV,
				     "the device tree gives the engine %d of its %d DARTs\n",
				     max(count, 0), ANE_DART_COUNT);

	/* Once the deferred-probe timeout is over, we are probed even without an IOMMU. */
	if (!device_iommu_mapped(dev))
		return dev_err_probe(dev, -EPROBE_DEFER, "waiting for apple-dart\n");

	for (unsigned int i = 0; i < ANE_DART_COUNT; i++) {
		ret = ane_dart_find(ane, i);
		if (ret)
			return dev_err_probe(dev, ret, "can't reach DART %u\n", i);
	}

	ane->dart.irq = platform_get_irq(to_platform_device(ane->dart.devs[0]), 0);
	return min(ane->dart.irq, 0);
}

/*
 * A handler that is still running is for an older fault, and the job holds the
 * power that it needs. So there is no need to wait for it.
 */
void ane_dart_mask(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	if (ane->dart.masked)
		return;

	disable_irq_nosync(ane->dart.irq);
	WRITE_ONCE(ane->dart.masked, true);
}

/* Needs power: apple-dart's handler reads registers without checking. */
void ane_dart_unmask(struct ane_device *ane)
{
	ane_pm_assert_owner(ane);

	if (!ane->dart.masked)
		return;

	WRITE_ONCE(ane->dart.masked, false);
	enable_irq(ane->dart.irq);
}

bool ane_dart_faulted(struct ane_device *ane)
{
	struct ane_dart *dart = &ane->dart;
	const struct ane_dart_layout *layout = dart->layout;

	unrolled_count(ANE_DART_COUNT)
	for (unsigned int i = 0; i < ANE_DART_COUNT; i++) {
		void __iomem *regs = dart->regs[i];
		u32 status = readl_relaxed(regs + layout->error);

		if (likely(!(status & DART_ERROR_LATCHED)))
			continue;

		dart->fault.status = status;
		dart->fault.dart = i;
		dart->fault.address = readl_relaxed(regs + layout->address);
		dart->fault.address |= (u64)readl_relaxed(regs + layout->address + 4) << 32;
		return true;
	}

	return false;
}

/* The same writes as apple-dart's interrupt handler makes. */
void ane_dart_acknowledge(struct ane_device *ane)
{
	struct ane_dart *dart = &ane->dart;
	const struct ane_dart_layout *layout = dart->layout;

	for (unsigned int i = 0; i < ANE_DART_COUNT; i++) {
		u32 status = readl(dart->regs[i] + layout->error);

		if (!(status & DART_ERROR_LATCHED))
			continue;

		writel(status, dart->regs[i] + layout->error);
		if (layout->streams)
			writel(U32_MAX, dart->regs[i] + layout->streams);
	}

	dart->fault = (struct ane_fault){};
}
