# SPDX-License-Identifier: GPL-2.0-only OR MIT
# find_package(ane) gives ane::ane, for <ane/runtime.h>; ane::compiler, which adds
# <ane/compiler.h>; and ane::libane, for <ane.h>.
include(${CMAKE_CURRENT_LIST_DIR}/aneTargets.cmake)
