# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_test(reference_test SOURCES reference_test.cpp LIBRARIES ane_reference ane_test_helpers)
