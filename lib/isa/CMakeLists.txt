# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_library(isa USES base SOURCES
	chain.cpp
	encoder.cpp
	encoder_h13.cpp
	encoder_h14.cpp
	forms.cpp
	geometry.cpp
	region.cpp
	registers.cpp
	rules.cpp
	rules_l2.cpp
	rules_memory.cpp
	rules_task.cpp
	streams.cpp
	task.cpp
)

# The two encoders have the same names for the same things.
set_source_files_properties(encoder_h14.cpp PROPERTIES UNITY_GROUP h14)

add_subdirectory(tests)
