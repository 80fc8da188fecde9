# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(reference USES program SOURCES
	programs.cpp
	reference.cpp
)

# The reference workloads as files. They are the same for every machine, so a cross build has none.
if(ANE_TOOLS AND NOT CMAKE_CROSSCOMPILING AND NOT ANE_FUZZ)
	find_package(nlohmann_json REQUIRED)
	add_executable(write_workloads write_workloads.cpp)
	target_compile_options(write_workloads PRIVATE -O0)
	target_link_libraries(write_workloads PRIVATE ane_reference fmt::fmt nlohmann_json::nlohmann_json)
	set_target_properties(write_workloads PROPERTIES
		RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

	set(workloads ${PROJECT_BINARY_DIR}/share/ane/workloads)
	add_custom_command(OUTPUT ${workloads}/h14/matmul/vector.json
		COMMAND write_workloads ${workloads}
		DEPENDS write_workloads
		COMMENT "Writing the reference workloads")
	add_custom_target(ane_workloads ALL DEPENDS ${workloads}/h14/matmul/vector.json)
endif()

add_subdirectory(tests)
