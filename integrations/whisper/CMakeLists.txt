# SPDX-License-Identifier: GPL-2.0-only OR MIT

add_library(ane_whisper_objects OBJECT encoder.cpp encoder_graph.cpp ggml.cpp hook.cpp library.cpp)
target_link_libraries(ane_whisper_objects PUBLIC ane_compiler ane_runtime fmt::fmt ${CMAKE_DL_LIBS})
# It holds its own copy of the libraries, and shows none of it to the program that it enters.
target_link_options(ane_whisper_objects INTERFACE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,defs,-z,nodelete)

add_library(ane_whisper MODULE)
target_link_libraries(ane_whisper PRIVATE ane_whisper_objects)
set_target_properties(ane_whisper PROPERTIES OUTPUT_NAME ane-whisper)

add_executable(ane-whisper launcher.cpp)
target_compile_definitions(ane-whisper PRIVATE ANE_WHISPER_HOOK="$<TARGET_FILE_NAME:ane_whisper>")
target_link_libraries(ane-whisper PRIVATE ane_base ane_version fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(ane-whisper ane_whisper)

# The launcher finds the hook through its own run path.
file(RELATIVE_PATH hook_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ane)
set_target_properties(ane-whisper PROPERTIES
	BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/${hook_folder}")

install(TARGETS ane-whisper)
install(TARGETS ane_whisper DESTINATION ${CMAKE_INSTALL_LIBDIR}/ane)

if(ANE_TESTS)
	add_library(ane_whisper_failing MODULE tests/failing.cpp)
	target_link_libraries(ane_whisper_failing PRIVATE ane_whisper_objects)
	target_link_options(ane_whisper_failing PRIVATE
		LINKER:--wrap=_ZN3ane11LoadedModel3runERKNS_10RunOptionsE)
endif()
