# SPDX-License-Identifier: GPL-2.0-only OR MIT
add_library(ane_program STATIC
	anec.cpp
	builder.cpp
	chain.cpp
	error.cpp
	file.cpp
	foreign.cpp
	geometry.cpp
	hwx_read.cpp
	hwx_write.cpp
	inspect.cpp
	npy.cpp
	program.cpp
	reach.cpp
	reference.cpp
	reference_programs.cpp
	registers.cpp
	source.cpp
	task.cpp
	tensor.cpp
	text.cpp
	uses.cpp
	values.cpp
	weights.cpp
)
target_include_directories(ane_program PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ane_program PRIVATE fmt::fmt)
set_source_files_properties(tensor.cpp values.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

# The reference workloads as files. They are the same for every machine, so a cross build has none.
if(ANE_TOOLS AND NOT CMAKE_CROSSCOMPILING AND NOT ANE_FUZZ)
	find_package(nlohmann_json REQUIRED)
	add_executable(write_workloads write_workloads.cpp)
	target_compile_options(write_workloads PRIVATE -O0)
	target_link_libraries(write_workloads PRIVATE ane_program fmt::fmt nlohmann_json::nlohmann_json)
	set_target_properties(write_workloads PROPERTIES
		RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

	set(workloads ${PROJECT_BINARY_DIR}/share/ane/workloads)
	add_custom_command(OUTPUT ${workloads}/h14/matmul/vector.json
		COMMAND write_workloads ${workloads}
		DEPENDS write_workloads
		COMMENT "Writing the reference workloads")
	add_custom_target(ane_workloads ALL DEPENDS ${workloads}/h14/matmul/vector.json)
endif()

add_subdirectory(fuzz)
add_subdirectory(tests)
