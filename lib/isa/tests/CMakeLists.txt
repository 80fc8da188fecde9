# SPDX-License-Identifier: GPL-2.0-only OR MIT

# builder.h, for the tests of whatever takes tasks.
add_library(ane_test_builder INTERFACE)
target_include_directories(ane_test_builder INTERFACE .)
target_link_libraries(ane_test_builder INTERFACE ane_isa_private)

ane_add_test(isa_test SOURCES encoder_test.cpp fields_test.cpp task_test.cpp
	LIBRARIES ane_isa_private ane_test_helpers)
