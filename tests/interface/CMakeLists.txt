# SPDX-License-Identifier: GPL-2.0-only OR MIT
# What the libraries may use of each other, and what libane.so promises to its users.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

get_property(libraries GLOBAL PROPERTY ANE_LIBRARIES)
list(APPEND libraries ane_compat ane_python)
if(ANE_MODEL)
	list(APPEND libraries ane_model ane_model_image)
endif()
set(rows "")
foreach(target ${libraries})
	string(APPEND rows "${target}\t$<TARGET_PROPERTY:${target},SOURCE_DIR>"
		"\t$<TARGET_PROPERTY:${target},LINK_LIBRARIES>"
		"\t$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>\t$<TARGET_OBJECTS:${target}>\n")
endforeach()
file(GENERATE OUTPUT libraries.tsv CONTENT "${rows}")

set(python Python3::Interpreter -B)
add_test(NAME library_layers COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/layers.py
	${CMAKE_CURRENT_BINARY_DIR}/libraries.tsv)
add_test(NAME library_abi COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/abi.py check
	$<TARGET_FILE:ane_shared>)
add_custom_target(renew_abi COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/abi.py renew
	$<TARGET_FILE:ane_shared> DEPENDS ane_shared)

if(TARGET ane_workloads)
	# The Python example needs NumPy, which the rig installs for the system's interpreter.
	add_test(NAME library_first_release COMMAND ${PROJECT_SOURCE_DIR}/rig/python -B
		${CMAKE_CURRENT_SOURCE_DIR}/first_release.py ${PROJECT_BINARY_DIR})
	set_tests_properties(library_first_release PROPERTIES SKIP_RETURN_CODE 4)
endif()
