# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_package(nlohmann_json REQUIRED)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET GLOBAL libzip zlib)

ane_add_library(program USES isa SOURCES
	anec.cpp
	archive.cpp
	chain_read.cpp
	conversion.cpp
	dense.cpp
	foreign.cpp
	hwx_read.cpp
	hwx_write.cpp
	inspect.cpp
	model.cpp
	model_check.cpp
	model_file.cpp
	model_manifest.cpp
	model_prefix.cpp
	npy.cpp
	npy_dense.cpp
	npy_header.cpp
	placement.cpp
	program.cpp
	reach.cpp
	tensor.cpp
	uses.cpp
	values.cpp
	weights.cpp
)
target_link_libraries(ane_program PRIVATE nlohmann_json::nlohmann_json PkgConfig::zip)
set_source_files_properties(conversion.cpp placement.cpp tensor.cpp values.cpp
	PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
set_source_files_properties(model_manifest.cpp PROPERTIES COMPILE_OPTIONS "-O1;-g1")
# A program that is linked statically, and reads no model, needs no libzip.
set_source_files_properties(archive.cpp model.cpp model_check.cpp model_file.cpp model_prefix.cpp
	PROPERTIES UNITY_GROUP models)

add_subdirectory(fuzz)
add_subdirectory(tests)
