// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The version names the commit. It is alone here, so that a new one rebuilds nothing else. */

#include <linux/module.h>

MODULE_VERSION(ANE_VERSION);
