/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_IMAGE_H
#define ANE_H14_IMAGE_H

#include "ane_h14_device.h"

extern const struct ane_h14_image ane_h14_selene;
extern const struct ane_h14_image ane_h14_bia;
int ane_h14_image_load(struct ane_h14 *h14);
int ane_h14_image_stage(struct ane_h14 *h14);

#endif
