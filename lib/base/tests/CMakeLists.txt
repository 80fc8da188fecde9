# SPDX-License-Identifier: GPL-2.0-only OR MIT

# helpers.h, for the tests of every library.
add_library(ane_test_helpers INTERFACE)
target_include_directories(ane_test_helpers INTERFACE .)

ane_add_test(base_test SOURCES file_test.cpp LIBRARIES ane_base_private)
