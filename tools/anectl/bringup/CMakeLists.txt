# SPDX-License-Identifier: GPL-2.0-only OR MIT
# anectl bringup. Documentation/bringup.rst describes it.

# The model's traces are part of the program, so that they can't be lost or be another version's.
file(GLOB traces CONFIGURE_DEPENDS traces/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${traces})
foreach(trace IN LISTS traces)
	cmake_path(GET trace STEM chips)
	file(READ ${trace} text)
	string(APPEND references "{ \"${chips}\", R\"(${text})\" },\n")
endforeach()
file(CONFIGURE OUTPUT traces.inc CONTENT "${references}" @ONLY)

add_library(anectl_bringup STATIC
	bringup.cpp
	climb.cpp
	engine.cpp
	form_memory.cpp
	form_samples.cpp
	history.cpp
	journal.cpp
	model_steps.cpp
	network_samples.cpp
	plan.cpp
	privacy.cpp
	report.cpp
	selftest_steps.cpp
	sketch.cpp
	steps.cpp
	supervisor.cpp
	trace.cpp
	tracer.cpp
)
target_compile_options(anectl_bringup PRIVATE -O1)
target_include_directories(anectl_bringup PUBLIC ../system PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(anectl_bringup
	PUBLIC anectl_frame ane_compiler ane_runtime_private
	PRIVATE anectl_system nlohmann_json::nlohmann_json)
target_link_libraries(anectl PRIVATE anectl_bringup)

ane_add_test(bringup_test
	SOURCES tests/journal_test.cpp tests/privacy_test.cpp tests/samples_test.cpp
		tests/trace_test.cpp
	LIBRARIES anectl_bringup ane_test_helpers)
if(ANE_TESTS)
	target_compile_definitions(bringup_test PRIVATE
		FORMS_FOLDER="${PROJECT_SOURCE_DIR}/lib/compiler/forms")
endif()
