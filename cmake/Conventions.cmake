# SPDX-License-Identifier: GPL-2.0-only OR MIT
# What every target of the project shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
	set(CMAKE_C_FLAGS_RELEASE -O2 CACHE STRING "" FORCE)
	set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "" FORCE)
endif()

add_compile_options(-Wall -Wextra -Wshadow)

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

if(ANE_TESTS)
	enable_testing()
	find_package(GTest REQUIRED)
	include(GoogleTest)
endif()

# ane_add_test(NAME SOURCES file... LIBRARIES target...)
#
# A host unit test. Test bodies are not optimised, which halves their build time.
function(ane_add_test name)
	if(NOT ANE_TESTS)
		return()
	endif()
	cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
	add_executable(${name} ${arg_SOURCES})
	target_compile_options(${name} PRIVATE -O0)
	target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
	set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
	gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()
