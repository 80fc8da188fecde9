# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(base SOURCES
	error.cpp
	file.cpp
	shape.cpp
	source.cpp
	text.cpp
)

# The version names the commit. It is a library of its own, so that a new commit compiles one small
# file, and links again only what reports it.
add_custom_target(ane_version_source
	COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/Version.cmake
	BYPRODUCTS version.cpp version.txt
	COMMENT "Reading the version")
ane_add_library(version SOURCES ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
set_target_properties(ane_version PROPERTIES UNITY_BUILD OFF)
add_dependencies(ane_version ane_version_source)

add_subdirectory(tests)
