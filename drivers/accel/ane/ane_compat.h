/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_COMPAT_H
#define ANE_COMPAT_H

#include <linux/version.h>

/* The module would build for an older kernel, and crash it at the first queued job. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 1, 0)
#error "ane needs Linux 7.1 or later, where a dma_fence can do without a lock of its driver's"
#endif

#endif
