# SPDX-License-Identifier: GPL-2.0-only OR MIT
cmake_minimum_required(VERSION 3.25)

file(STRINGS VERSION version LIMIT_COUNT 1)
string(REGEX MATCH "^[0-9.]+" release "${version}")
project(ane VERSION ${release} LANGUAGES C CXX)

option(ANE_TESTS "Build the host unit tests" OFF)
option(ANE_FUZZ "Build only the fuzzers, with clang and its sanitizers" OFF)
option(ANE_TOOLS "Build anectl and the reference workloads" ON)
option(ANE_MODEL "Build the chip model" OFF)
option(ANE_SELFTESTS "Build the selftests and the benchmark" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Conventions)
include(Fuzz)
include(InstallLink)
include(Libraries)
include(Units)

add_subdirectory(lib/base)
add_subdirectory(lib/isa)
add_subdirectory(lib/program)
add_subdirectory(lib/reference)
add_subdirectory(lib/datapath)
add_subdirectory(lib/compiler)

# The Python package's sources have no driver.
if(ANE_FUZZ OR ANE_TESTS)
	add_subdirectory(drivers/accel/ane/tests)
endif()

# Folders that have fuzzers go above this.
if(ANE_FUZZ)
	return()
endif()

add_subdirectory(lib/runtime)
add_subdirectory(lib/c)
add_subdirectory(lib/python)
add_subdirectory(integrations/whisper)
add_subdirectory(integrations/onnxruntime)
install(DIRECTORY examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

if(ANE_TOOLS)
	add_subdirectory(tools/anectl)
	add_subdirectory(packaging)
endif()

if(ANE_TESTS)
	add_subdirectory(tests)
endif()

if(ANE_MODEL)
	add_subdirectory(model)
endif()

if(ANE_SELFTESTS)
	add_subdirectory(selftests)
	add_subdirectory(bench)
endif()
