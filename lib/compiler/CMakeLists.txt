# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(compiler USES program SOURCES
	cache/cache.cpp
	cache/digest.cpp
	weights.cpp
)
target_include_directories(ane_compiler PRIVATE .)
