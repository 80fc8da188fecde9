# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The build out of tree. In a kernel tree, drivers/accel/ane needs none of this.

export CONFIG_DRM_ACCEL_APPLE_ANE := m
subdir-ccflags-y := -DANE_VERSION='"$(file <$(src)/VERSION)"'

obj-m += drivers/accel/ane/ drivers/accel/ane/overlay/
