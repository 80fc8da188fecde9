// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The kernel's apple-pmgr-pwrstate, as a module. */

#include <linux/of.h>

/* This is not exported, and Apple's power domains take no arguments. */
#define of_phandle_iterator_args(iterator, arguments, size) 0

#include "pmdomain/apple/pmgr-pwrstate.c"

MODULE_LICENSE("Dual MIT/GPL");
