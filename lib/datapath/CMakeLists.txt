# SPDX-License-Identifier: GPL-2.0-only OR MIT
pkg_check_modules(libhwy REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0.3)

ane_add_library(datapath USES isa SOURCES
	checks.cpp
	coefficients.cpp
	engine.cpp
	kernels.cpp
	neural.cpp
	planar.cpp
	run.cpp
	table.cpp
	transfer.cpp
	windows.cpp
	workers.cpp
)
target_link_libraries(ane_datapath PRIVATE PkgConfig::libhwy)
# Highway includes kernels.cpp by its name, once for each instruction set.
target_include_directories(ane_datapath PRIVATE .)
# A fused multiply-add would make arm64 round differently from other hosts.
target_compile_options(ane_datapath PRIVATE -ffp-contract=off)
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

add_subdirectory(tests)
ane_add_fuzzer(fuzz_task SOURCES fuzz/task.cpp LIBRARIES ane_datapath ane_isa_private
	SEEDS ${ANE_FUZZ_SEEDS}/task)
