# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(base SOURCES
	error.cpp
	file.cpp
	shape.cpp
	source.cpp
	text.cpp
)

add_subdirectory(tests)
