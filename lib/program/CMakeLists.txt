# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(program USES isa SOURCES
	anec.cpp
	chain_read.cpp
	dense.cpp
	foreign.cpp
	hwx_read.cpp
	hwx_write.cpp
	inspect.cpp
	npy.cpp
	program.cpp
	reach.cpp
	tensor.cpp
	uses.cpp
	values.cpp
	weights.cpp
)
set_source_files_properties(tensor.cpp values.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

add_subdirectory(fuzz)
add_subdirectory(tests)
