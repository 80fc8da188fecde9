# SPDX-License-Identifier: GPL-2.0-only OR MIT
if(NOT ANE_FUZZ AND NOT ANE_TESTS)
	return()
endif()

add_library(ane_sketches STATIC EXCLUDE_FROM_ALL samples.cpp sketch.cpp)
target_compile_options(ane_sketches PRIVATE -O0)
target_include_directories(ane_sketches PUBLIC .)
target_include_directories(ane_sketches SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(ane_sketches PUBLIC ane_compiler_private)

ane_add_test(front_test SOURCES lowering_test.cpp onnx_test.cpp passes_test.cpp
	LIBRARIES ane_sketches ane_test_helpers)
set_source_files_properties(lowering_test.cpp PROPERTIES COMPILE_DEFINITIONS
	OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/Documentation/operators.rst")
