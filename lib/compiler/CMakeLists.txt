# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(compiler USES program SOURCES
	weights.cpp
)
target_include_directories(ane_compiler PRIVATE .)
