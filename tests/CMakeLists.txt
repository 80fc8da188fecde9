# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The programs that run.py gives to the tests of the installed product.

add_executable(make_programs make_programs.cpp)
target_compile_options(make_programs PRIVATE -O0)
target_include_directories(make_programs PRIVATE ${PROJECT_SOURCE_DIR}/lib/runtime/tests)
target_link_libraries(make_programs PRIVATE ane_reference)
set_target_properties(make_programs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_subdirectory(interface)
