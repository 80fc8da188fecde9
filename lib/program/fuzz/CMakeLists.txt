# SPDX-License-Identifier: GPL-2.0-only OR MIT
if(NOT ANE_FUZZ AND NOT ANE_TESTS)
	return()
endif()

add_executable(write_seeds EXCLUDE_FROM_ALL write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE ane_sample_model)
if(ANE_FUZZ)
	add_custom_command(OUTPUT ${ANE_FUZZ_SEEDS}/npy/plain
		COMMAND write_seeds ${ANE_FUZZ_SEEDS}
		DEPENDS write_seeds
		COMMENT "Writing the fuzzers' seeds")
	add_custom_target(ane_fuzz_seeds ALL DEPENDS ${ANE_FUZZ_SEEDS}/npy/plain)
endif()

ane_add_fuzzer(fuzz_hwx SOURCES hwx.cpp exercise.cpp LIBRARIES ane_program
	SEEDS ${ANE_FUZZ_SEEDS}/hwx)
ane_add_fuzzer(fuzz_anec SOURCES anec.cpp exercise.cpp LIBRARIES ane_program
	SEEDS ${ANE_FUZZ_SEEDS}/anec)
ane_add_fuzzer(fuzz_anem SOURCES anem.cpp LIBRARIES ane_sample_model SEEDS ${ANE_FUZZ_SEEDS}/anem)
ane_add_fuzzer(fuzz_npy SOURCES npy.cpp LIBRARIES ane_program SEEDS ${ANE_FUZZ_SEEDS}/npy)
