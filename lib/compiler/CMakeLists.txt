# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(compiler USES program SOURCES
	cache/cache.cpp
	cache/digest.cpp
	forms/attention.cpp
	forms/blocks.cpp
	forms/coefficients.cpp
	forms/convolution.cpp
	forms/elementwise.cpp
	forms/linear.cpp
	forms/product.cpp
	forms/resampling.cpp
	forms/statistics.cpp
	forms/sweep.cpp
	forms/target.cpp
	forms/tasks.cpp
	forms/woven.cpp
	link/arena.cpp
	link/cuts.cpp
	link/job.cpp
	link/link.cpp
	link/sequence.cpp
	link/work.cpp
	parallel.cpp
	place/affine.cpp
	place/elementwise.cpp
	place/kernels.cpp
	place/matrices.cpp
	place/moves.cpp
	place/place.cpp
	place/planner.cpp
	place/reductions.cpp
	place/shapes.cpp
	place/view.cpp
	place/windows.cpp
	plan.cpp
	tables.cpp
	weights.cpp
)
set_source_files_properties(place/kernels.cpp weights.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(ane_compiler PRIVATE .)
add_subdirectory(front)
add_subdirectory(forms/tests)

if(NOT ANE_FUZZ)
	ane_add_test(place_test
		SOURCES link/tests/link_test.cpp place/tests/arithmetic_test.cpp place/tests/moves_test.cpp
		LIBRARIES ane_compiler_private ane_runtime)
endif()

ane_add_test(cache_test SOURCES cache/tests/cache_test.cpp LIBRARIES ane_compiler ane_test_helpers)
