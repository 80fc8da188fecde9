# SPDX-License-Identifier: GPL-2.0-only OR MIT

# ane_add_library(NAME SOURCES file... [USES name...])
#
# The static library ane_NAME, whose users see only the public headers. Linking ane_NAME_private
# adds its own folder, and those of the libraries that it uses. tests/interface/layers.py says who
# may use what.
function(ane_add_library name)
	cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
	list(TRANSFORM arg_USES PREPEND ane_ OUTPUT_VARIABLE public)
	list(TRANSFORM public APPEND _private OUTPUT_VARIABLE private)

	add_library(ane_${name} STATIC ${arg_SOURCES})
	target_include_directories(ane_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
	target_link_libraries(ane_${name} PUBLIC ${public} PRIVATE ${private} fmt::fmt)
	ane_close_interface(ane_${name})
	set_property(GLOBAL APPEND PROPERTY ANE_LIBRARIES ane_${name})

	add_library(ane_${name}_private INTERFACE)
	target_include_directories(ane_${name}_private INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
	target_link_libraries(ane_${name}_private INTERFACE ane_${name} ${private} fmt::fmt)
endfunction()

# Hides all that is not marked ANE_EXPORT. abidiff needs debugging information to see types.
function(ane_close_interface target)
	set_target_properties(${target} PROPERTIES
		CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
	if(ANE_TESTS)
		target_compile_options(${target} PRIVATE -g -fno-var-tracking)
	endif()
endfunction()
