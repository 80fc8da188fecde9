/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

	.section .rodata, "a"
	.balign 8
	.global ane_overlays, ane_overlays_end
	.hidden ane_overlays, ane_overlays_end
ane_overlays:
	.incbin ANE_OVERLAYS
ane_overlays_end:
