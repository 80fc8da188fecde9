# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(datapath USES isa SOURCES
	checks.cpp
	coefficients.cpp
	engine.cpp
	neural.cpp
	planar.cpp
	run.cpp
	table.cpp
	transfer.cpp
)
# A fused multiply-add would make arm64 round differently from other hosts.
target_compile_options(ane_datapath PRIVATE -ffp-contract=off)
set_source_files_properties(neural.cpp planar.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_subdirectory(tests)
ane_add_fuzzer(fuzz_task SOURCES fuzz/task.cpp LIBRARIES ane_datapath SEEDS ${ANE_FUZZ_SEEDS}/task)
