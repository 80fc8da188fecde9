# SPDX-License-Identifier: GPL-2.0-only OR MIT
ane_add_test(model_test
	SOURCES
		board.cpp
		control_test.cpp
		host.cpp
		m1_hazards_test.cpp
		m1_host.cpp
		m1_jobs_test.cpp
		m1_other_drivers_test.cpp
		m2_hazards_test.cpp
		m2_host.cpp
		m2_jobs_test.cpp
		planted_test.cpp
	LIBRARIES ane_model ane_reference
)
add_dependencies(model_test ane_test_firmware)
target_compile_definitions(model_test PRIVATE FIRMWARE_FOLDER="${firmware_folder}")

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME model_driver_source
	COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_driver.py)
