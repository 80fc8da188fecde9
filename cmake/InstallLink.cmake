# SPDX-License-Identifier: GPL-2.0-only OR MIT

# ane_install_link(FROM TO NAME)
#
# Installs FROM/NAME as a relative symbolic link to TO/NAME, unless the two folders are the same.
function(ane_install_link from to name)
	cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_from)
	cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_to)
	file(RELATIVE_PATH target ${full_from} ${full_to}/${name})
	if(target STREQUAL name)
		return()
	endif()
	# install() copies a link as a link, and so it is listed in the manifest.
	set(staging ${CMAKE_CURRENT_BINARY_DIR}/links/${from})
	file(MAKE_DIRECTORY ${staging})
	file(CREATE_LINK ${target} ${staging}/${name} SYMBOLIC)
	install(FILES ${staging}/${name} DESTINATION ${from})
endfunction()
