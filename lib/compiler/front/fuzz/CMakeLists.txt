# SPDX-License-Identifier: GPL-2.0-only OR MIT
if(NOT ANE_FUZZ AND NOT ANE_TESTS)
	return()
endif()

add_executable(write_onnx_seeds EXCLUDE_FROM_ALL write_seeds.cpp)
target_link_libraries(write_onnx_seeds PRIVATE ane_sketches)
if(ANE_FUZZ)
	add_custom_command(OUTPUT ${ANE_FUZZ_SEEDS}/onnx/0
		COMMAND write_onnx_seeds ${ANE_FUZZ_SEEDS}/onnx
		DEPENDS write_onnx_seeds
		COMMENT "Writing the ONNX fuzzer's seeds")
	add_custom_target(ane_onnx_seeds ALL DEPENDS ${ANE_FUZZ_SEEDS}/onnx/0)
endif()

# Folding may take 256 MiB for a file of any size.
ane_add_fuzzer(fuzz_onnx SOURCES onnx.cpp LIBRARIES ane_compiler_private
	SEEDS ${ANE_FUZZ_SEEDS}/onnx OPTIONS -malloc_limit_mb=257)
