# SPDX-License-Identifier: GPL-2.0-only OR MIT
if(NOT ANE_TESTS)
	return()
endif()

find_package(nlohmann_json REQUIRED)
ane_add_test(corpus_test SOURCES corpus_test.cpp
	LIBRARIES ane_isa_private ane_reference ane_runtime nlohmann_json::nlohmann_json)

ane_add_test(datapath_test
	SOURCES engine_test.cpp kernels_test.cpp neural_test.cpp planar_test.cpp rules_test.cpp
		windows_test.cpp
	LIBRARIES PkgConfig::libhwy ane_reference ane_runtime ane_test_builder ane_test_helpers)

add_executable(ane_datapath_speed EXCLUDE_FROM_ALL speed.cpp)
target_link_libraries(ane_datapath_speed PRIVATE ane_datapath ane_test_builder)
