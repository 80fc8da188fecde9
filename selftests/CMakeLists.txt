# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(LIBDRM REQUIRED libdrm)

set(ANE_KSELFTEST_DIR ${CMAKE_INSTALL_LIBEXECDIR}/kselftests CACHE STRING
	"Where the selftests are installed, in kselftest's layout")
option(ANE_STATIC_SELFTESTS
	"Link the selftests statically, which takes libc.a, libstdc++.a, libdrm.a and libgtest.a" OFF)
set(collection drivers/accel/ane)

add_library(ane_test_headers INTERFACE)
target_include_directories(ane_test_headers INTERFACE . ${PROJECT_SOURCE_DIR}/include/uapi
	${PROJECT_SOURCE_DIR}/model/include ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ane_test_headers SYSTEM INTERFACE ${LIBDRM_INCLUDE_DIRS})

# Owners of the kernel's objects and helpers for the machine. They know no GoogleTest.
add_library(ane_test_support STATIC
	support/client.cpp
	support/driver.cpp
	support/footprint.cpp
	support/foreign.cpp
	support/job.cpp
	support/model.cpp
	support/process.cpp
	support/system.cpp
	support/users.cpp)
target_link_libraries(ane_test_support PUBLIC ane_test_headers ane_reference)

add_library(ane_test_harness OBJECT harness/fixture.cpp harness/main.cpp)
target_link_libraries(ane_test_harness PUBLIC ane_test_headers GTest::gmock)
# Test bodies are not optimised, which halves their build time.
target_compile_options(ane_test_harness PUBLIC -O0)

set(libraries ane_test_support ane_runtime ane_reference ane_datapath ane_program ane_isa ane_base)
if(ANE_STATIC_SELFTESTS)
	# Debian has no static libzip. The tests never call it, so the linker can leave out all that
	# does, if that is in an object or a section of its own.
	if(CMAKE_UNITY_BUILD)
		foreach(library IN LISTS libraries)
			target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections)
		endforeach()
	endif()
	add_library(ane_test_fmt OBJECT harness/static_fmt.cpp)
	target_link_libraries(ane_test_fmt PRIVATE fmt::fmt-header-only)
	target_compile_options(ane_test_fmt PRIVATE -O0)
	# As files, since the targets would bring their shared libraries along.
	list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
	list(APPEND libraries ane_test_fmt drm -static -Wl,--gc-sections)
endif()

function(ane_add_selftest subject)
	list(TRANSFORM ARGN PREPEND ${subject}/)
	add_executable(ane_${subject} ${ARGN})
	target_link_libraries(ane_${subject} PRIVATE ane_test_harness ${libraries})
	set_target_properties(ane_${subject} PROPERTIES
		RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	install(TARGETS ane_${subject} DESTINATION ${ANE_KSELFTEST_DIR}/${collection}
		COMPONENT selftests EXCLUDE_FROM_ALL)
	set(tests "${tests}${collection}:ane_${subject}\n" PARENT_SCOPE)
endfunction()

ane_add_selftest(interface
	buffer_errors.cpp buffers.cpp chain_h13.cpp chain_h14.cpp core.cpp programs.cpp query.cpp
	run.cpp submit.cpp)
# The two families' tests have the same names for the same things.
set_source_files_properties(interface/chain_h14.cpp PROPERTIES UNITY_GROUP h14)
ane_add_selftest(jobs
	events.cpp fences.cpp monitoring.cpp power.cpp preemption.cpp sharing.cpp short.cpp
	spoilt.cpp workloads.cpp)
ane_add_selftest(recovery
	closing.cpp contracts.cpp isolation.cpp lifetimes.cpp recovery.cpp settings.cpp sleep.cpp
	users.cpp wedge.cpp)
ane_add_selftest(stress
	allocation.cpp charging.cpp churn.cpp limits.cpp mix.cpp storm.cpp storm_user.cpp)
ane_add_selftest(firmware firmware.cpp late.cpp misbehaviour.cpp sections.cpp)
target_link_libraries(ane_firmware PRIVATE nlohmann_json::nlohmann_json)

file(GENERATE OUTPUT kselftest-list.txt CONTENT "${tests}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kselftest-list.txt DESTINATION ${ANE_KSELFTEST_DIR}
	COMPONENT selftests EXCLUDE_FROM_ALL)
install(FILES config settings DESTINATION ${ANE_KSELFTEST_DIR}/${collection}
	COMPONENT selftests EXCLUDE_FROM_ALL)
