// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's page tables for a DART, as a module. The formats of the image are not exported. */

#undef CONFIG_IOMMU_IO_PGTABLE_LPAE
#undef CONFIG_IOMMU_IO_PGTABLE_ARMV7S
#define CONFIG_IOMMU_IO_PGTABLE_DART 1

#include "io-pgtable-dart.c"
#include "io-pgtable.c"

#include <linux/module.h>

MODULE_DESCRIPTION("Page tables for Apple's DART");
MODULE_LICENSE("GPL");
