# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Most of a file's build time goes on the system's headers, so a target's C++ files of one folder
# are compiled as one unit. A file with options of its own stays apart, and UNITY_GROUP names
# another unit.

option(CMAKE_UNITY_BUILD "Build faster from nothing, but slower after one edit" ON)

# GCC takes a unit's files for headers, which should have no private types.
if(CMAKE_UNITY_BUILD)
	add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()

# Call this once all the targets at and below the folder are complete.
function(ane_form_units folder)
	get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
	foreach(target IN LISTS targets)
		get_target_property(sources ${target} SOURCES)
		list(FILTER sources INCLUDE REGEX "\\.cpp$")
		list(LENGTH sources count)
		set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
		if(count LESS 2)
			continue()
		endif()
		foreach(source IN LISTS sources)
			cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
			get_source_file_property(group ${source} TARGET_DIRECTORY ${target} UNITY_GROUP)
			cmake_path(GET source PARENT_PATH parent)
			cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} generated)
			if(NOT group AND NOT generated)
				file(RELATIVE_PATH group ${PROJECT_SOURCE_DIR} ${parent})
				string(MAKE_C_IDENTIFIER ${group} group)
				set_source_files_properties(${source} TARGET_DIRECTORY ${target}
					PROPERTIES UNITY_GROUP ${group})
			endif()
		endforeach()
	endforeach()

	get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
	foreach(child IN LISTS children)
		ane_form_units(${child})
	endforeach()
endfunction()

cmake_language(DEFER CALL ane_form_units ${PROJECT_SOURCE_DIR})
