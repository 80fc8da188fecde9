# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_package(nlohmann_json REQUIRED)

# What commands share, so that tests can link it without the argument parser.
add_library(anectl_frame STATIC
	common.cpp
	json.cpp
	latencies.cpp
	smoke.cpp
)
target_include_directories(anectl_frame PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(anectl_frame PUBLIC ane_reference ane_runtime ane_version fmt::fmt
	PRIVATE nlohmann_json::nlohmann_json)

add_executable(anectl
	bench.cpp
	commands.cpp
	compile.cpp
	convert.cpp
	coredump.cpp
	disassembly.cpp
	dump.cpp
	info.cpp
	inspect.cpp
	main.cpp
	model_report.cpp
	progress.cpp
	run.cpp
	tensor_files.cpp
	verify.cpp
)
target_link_libraries(anectl PRIVATE anectl_frame ane_compiler)

# The heavy work is the libraries'. Reports and options do not repay the optimiser's time.
target_compile_options(anectl_frame PRIVATE -O1)
target_compile_options(anectl PRIVATE -O1)

install(TARGETS anectl)
install(FILES ${PROJECT_SOURCE_DIR}/Documentation/anectl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
if(TARGET ane_workloads)
	# So that 'make tools' leaves something to run.
	add_dependencies(anectl ane_workloads)
	install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ane/workloads DESTINATION ${CMAKE_INSTALL_DATADIR}/ane)
endif()

ane_add_test(latencies_test SOURCES tests/latencies_test.cpp LIBRARIES anectl_frame)

add_subdirectory(system)
add_subdirectory(bringup)
