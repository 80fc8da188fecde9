# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Toolchain file for the rig's guest. The rig unpacks ANE_SYSROOT from rig/guest/sysroot.txt.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANE_SYSROOT)
set(CMAKE_SYSROOT ${ANE_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${ANE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
	${ANE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${ANE_SYSROOT}/usr/share/pkgconfig)

# GCC notes every std::pair whose passing changed in version 10.1.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
