# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_package(Threads REQUIRED)
pkg_check_modules(libdrm REQUIRED IMPORTED_TARGET GLOBAL libdrm>=2.4.108)

ane_add_library(runtime USES program datapath SOURCES
	buffer.cpp
	code.cpp
	device.cpp
	diagnosis.cpp
	explain.cpp
	failed_forms.cpp
	fence.cpp
	fork.cpp
	kernel_buffer.cpp
	kernel_device.cpp
	kernel_fence.cpp
	kernel_program.cpp
	loaded_model.cpp
	loaded_tensor.cpp
	mapping.cpp
	memory.cpp
	memory_fork.cpp
	model_jobs.cpp
	network.cpp
	node.cpp
	simulate.cpp
	simulated_device.cpp
	simulated_engine.cpp
	simulated_fence.cpp
	simulated_memory.cpp
	simulated_record.cpp
	tensor.cpp
	verify.cpp
)
# -I comes before every system folder, so that a system's own ane_accel.h is never the one found.
target_include_directories(ane_runtime BEFORE PUBLIC ${PROJECT_SOURCE_DIR}/include/uapi)
target_link_libraries(ane_runtime PUBLIC PkgConfig::libdrm PRIVATE Threads::Threads)
# A program that is linked statically, and runs no model, needs no libzip.
set_source_files_properties(failed_forms.cpp loaded_model.cpp loaded_tensor.cpp model_jobs.cpp
	verify.cpp
	PROPERTIES UNITY_GROUP models)

if(ANE_TESTS)
	add_executable(runtime_test tests/model_test.cpp tests/runtime_test.cpp)
	foreach(family m1 m2)
		gtest_discover_tests(runtime_test DISCOVERY_MODE PRE_TEST TEST_PREFIX ${family}.
			PROPERTIES ENVIRONMENT ANE_SIM=${family})
	endforeach()
elseif(ANE_SELFTESTS)
	# For the rig's guest, where tests/run.py takes it.
	find_package(GTest REQUIRED)
	add_executable(runtime_test EXCLUDE_FROM_ALL tests/model_test.cpp tests/runtime_test.cpp)
	target_compile_definitions(runtime_test PRIVATE ANE_TEST_DRIVER)
	target_link_options(runtime_test PRIVATE LINKER:--wrap=_Znwm,--wrap=drmIoctl)
endif()
if(TARGET runtime_test)
	target_compile_options(runtime_test PRIVATE -O0)
	target_link_libraries(runtime_test PRIVATE ane_runtime ane_sample_model ane_test_helpers
		GTest::gtest_main)
	set_target_properties(runtime_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()

ane_add_test(failed_forms_test SOURCES tests/failed_forms_test.cpp
	LIBRARIES ane_runtime_private ane_sample_model)
