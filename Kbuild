# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The build out of tree. In a kernel tree, drivers/accel/ane needs none of this.

export CONFIG_DRM_ACCEL_APPLE_ANE := m
export ANE_VERSION := $(shell $(CONFIG_SHELL) $(src)/packaging/version.sh)

obj-m += drivers/accel/ane/ drivers/accel/ane/overlay/
