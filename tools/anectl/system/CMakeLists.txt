# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The commands that set a machine up: enable, disable, doctor, dt merge and firmware.

find_program(DTC dtc REQUIRED)
# Debian 12 ships no pkg-config file for libfdt.
find_library(FDT_LIBRARY fdt REQUIRED)
pkg_check_modules(unzip REQUIRED IMPORTED_TARGET libcurl>=7.85 libzip)

# The overlays, and the code that applies them, are those of ane_overlay.ko.
set(module ${PROJECT_SOURCE_DIR}/drivers/accel/ane/overlay)
set(overlays ${CMAKE_CURRENT_BINARY_DIR}/overlays.bin)
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dts/*.dts[io])
add_custom_command(OUTPUT ${overlays}
	COMMAND sh ${PROJECT_SOURCE_DIR}/dts/compile ${DTC} ${overlays}
	DEPENDS ${descriptions} ${PROJECT_SOURCE_DIR}/dts/compile
	VERBATIM
)
# The C compiler assembles it, which saves enabling another language.
set_source_files_properties(${module}/ane_overlays.S PROPERTIES
	LANGUAGE C
	COMPILE_OPTIONS "-xassembler-with-cpp;-Wa,--noexecstack"
	COMPILE_DEFINITIONS ANE_OVERLAYS="${overlays}"
	OBJECT_DEPENDS ${overlays}
)

# anectl finds its helper from where it is itself, in the build tree or wherever it is installed.
file(RELATIVE_PATH helper_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ane)
add_compile_definitions(ANE_UNZIP="${helper_folder}/anectl-unzip")
# None of this is on a hot path.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

add_library(anectl_system STATIC
	${module}/ane_graft.c
	${module}/ane_match.c
	${module}/ane_overlays.S
	${module}/ane_wiring.c
	activation.cpp
	check_device.cpp
	check_health.cpp
	check_install.cpp
	chip.cpp
	diagnosis.cpp
	distribution.cpp
	doctor.cpp
	driver_module.cpp
	enable.cpp
	firmware.cpp
	flushes.cpp
	guard.cpp
	host.cpp
	machine.cpp
	merge.cpp
	tree.cpp
)
target_include_directories(anectl_system PRIVATE ${module})
target_link_libraries(anectl_system PRIVATE anectl_frame ane_runtime_private ${FDT_LIBRARY})
target_link_libraries(anectl PRIVATE anectl_system)

add_executable(anectl-unzip remote.cpp unzip.cpp)
target_link_libraries(anectl-unzip PRIVATE ane_base ane_version fmt::fmt PkgConfig::unzip)
set_target_properties(anectl-unzip PROPERTIES
	RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${helper_folder})
add_dependencies(anectl anectl-unzip)
install(TARGETS anectl-unzip DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/ane)
