# SPDX-License-Identifier: GPL-2.0-only OR MIT

# run.py builds this and puts it in the guest, so that other runs of the rig need not.
add_executable(ane_bench EXCLUDE_FROM_ALL
	jobs.cpp main.cpp memory.cpp meter.cpp packing.cpp programs.cpp queues.cpp scaling.cpp
	subject.cpp users.cpp)
target_link_libraries(ane_bench PRIVATE ane_runtime ane_test_support fmt::fmt)
