# SPDX-License-Identifier: GPL-2.0-only OR MIT

add_library(ane_sample_model INTERFACE)
target_include_directories(ane_sample_model INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ane_sample_model INTERFACE ane_program_private ane_reference_private)

# Only arm64 has the NEON code, so the rig's guest runs these tests too.
if(CMAKE_CROSSCOMPILING AND ANE_SELFTESTS)
	find_package(GTest REQUIRED)
	add_executable(ane_tensor_test tensor_test.cpp)
	target_compile_options(ane_tensor_test PRIVATE -O0)
	target_link_libraries(ane_tensor_test PRIVATE ane_program ane_test_helpers fmt::fmt
		GTest::gtest_main)
	install(TARGETS ane_tensor_test)
endif()

if(NOT ANE_TESTS)
	return()
endif()

find_package(rapidcheck REQUIRED)
ane_add_test(program_test
	SOURCES inspect_test.cpp loader_test.cpp property_test.cpp reach_test.cpp tensor_test.cpp
	LIBRARIES ane_program_private ane_reference ane_test_builder ane_test_helpers rapidcheck)
ane_add_test(model_file_test SOURCES model_test.cpp LIBRARIES ane_sample_model ane_test_helpers)
