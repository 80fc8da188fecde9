# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The driver's chain checks, built for the host.

foreach(header align array_size bitfield bitops bits build_bug limits math minmax overflow string
		types unroll)
	file(CONFIGURE OUTPUT include/linux/${header}.h CONTENT "#include \"kernel_shim.h\"\n")
endforeach()

add_library(ane_chain_check STATIC ../ane_h13_check.c ../ane_h14_bounds.c ../ane_h14_check.c
	../ane_h14_hangs.c ../ane_h14_task.c ../ane_h14_wipe.c checked_chain.cpp)
target_include_directories(ane_chain_check PRIVATE .
	$<$<COMPILE_LANGUAGE:C>:${CMAKE_CURRENT_BINARY_DIR}/include>)
target_link_libraries(ane_chain_check PUBLIC ane_reference)

add_library(ane_chain_replay STATIC forms.cpp watched_engine.cpp)
target_link_libraries(ane_chain_replay PUBLIC ane_chain_check ane_datapath ane_test_builder)

ane_add_test(chain_check_test SOURCES chain_check_test.cpp LIBRARIES ane_chain_check)
if(ANE_TESTS)
	find_package(nlohmann_json REQUIRED)
endif()
ane_add_test(bounds_test SOURCES bounds_test.cpp mutation_test.cpp wipe_test.cpp
	LIBRARIES ane_chain_replay nlohmann_json::nlohmann_json)

set(seeds ${ANE_FUZZ_SEEDS}/chain)
add_executable(write_chain_seeds EXCLUDE_FROM_ALL write_chain_seeds.cpp)
target_link_libraries(write_chain_seeds PRIVATE ane_chain_replay)
if(ANE_FUZZ)
	add_custom_command(OUTPUT ${seeds}/0
		COMMAND ${CMAKE_COMMAND} -E make_directory ${seeds}
		COMMAND write_chain_seeds ${seeds}
		DEPENDS write_chain_seeds)
	add_custom_target(ane_chain_seeds ALL DEPENDS ${seeds}/0)
endif()
ane_add_fuzzer(fuzz_chain_check SOURCES fuzz_chain_check.cpp LIBRARIES ane_chain_replay
	SEEDS ${seeds})
