# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# What the firmware's stand-in shares with the tool that writes its synthetic images.
add_library(ane_model_image STATIC soc.cpp h14/image.cpp)
target_include_directories(ane_model_image PUBLIC .)
target_link_libraries(ane_model_image PUBLIC ane_base PRIVATE fmt::fmt)

add_library(ane_model SHARED
	chip.cpp
	control.cpp
	dart.cpp
	dma.cpp
	job.cpp
	library.cpp
	machine.cpp
	mapping.cpp
	planted.cpp
	power.cpp
	settings.cpp
	trace.cpp
	h13/dispatch.cpp
	h13/event_line.cpp
	h13/task_manager.cpp
	h14/calls.cpp
	h14/commands.cpp
	h14/coprocessor.cpp
	h14/firmware.cpp
	h14/memory.cpp
	h14/requests.cpp
	h14/rings.cpp
	h14/sections.cpp
)
target_include_directories(ane_model PUBLIC include)
target_link_libraries(ane_model PRIVATE ane_model_image ane_datapath fmt::fmt OpenSSL::Crypto)
target_link_options(ane_model PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(ane_model PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_executable(ane-make-firmware h14/make_firmware.cpp)
target_link_libraries(ane-make-firmware PRIVATE ane_model_image)

set(firmware_folder ${PROJECT_BINARY_DIR}/share/ane/firmware/apple/ane)
set(images ${firmware_folder}/t602x_ane0_fw_selene_rc4x.macho ${firmware_folder}/h14_ane_fw_bia_j4xx.macho)
add_custom_command(OUTPUT ${images}
	COMMAND ${CMAKE_COMMAND} -E make_directory ${firmware_folder}
	COMMAND ane-make-firmware ${firmware_folder}
	DEPENDS ane-make-firmware
	COMMENT "Writing the synthetic firmware images"
)
add_custom_target(ane_test_firmware ALL DEPENDS ${images})

if(ANE_TESTS)
	add_subdirectory(tests)
endif()
