# SPDX-License-Identifier: GPL-2.0-only OR MIT

# It holds its own copy of the runtime and the compiler, so that a wheel needs no libane.
add_library(ane_python SHARED bridge.cpp bridge_model.cpp pyane.cpp)
target_link_libraries(ane_python PRIVATE ane_c ane_compiler ane_reference ane_version)
target_link_options(ane_python PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,defs,-z,nodelete)

# With PYTHONPATH=build/python, the package runs from the checkout.
file(GLOB sources CONFIGURE_DEPENDS ane/*.py ane/py.typed)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/ane)
foreach(file ${sources} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libane_python.so)
	cmake_path(GET file FILENAME name)
	file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/python/ane/${name} SYMBOLIC)
endforeach()

set(ANE_PYTHON_DIR "" CACHE STRING "Where the Python package goes (default: ask python3)")
set(python_dir ${ANE_PYTHON_DIR})
if(NOT python_dir AND NOT CMAKE_CROSSCOMPILING)
	find_program(ANE_PYTHON python3 HINTS /usr/bin)
	execute_process(
		COMMAND ${ANE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/site_dir.py ${CMAKE_INSTALL_PREFIX}
		OUTPUT_VARIABLE python_dir OUTPUT_STRIP_TRAILING_WHITESPACE
	)
endif()
if(NOT python_dir)
	set(python_dir lib/python3/dist-packages)
endif()

install(TARGETS ane_python)
install(FILES ${sources} DESTINATION ${python_dir}/ane)
ane_install_link(${python_dir}/ane ${CMAKE_INSTALL_LIBDIR} libane_python.so)
# The earlier Python module names /usr/lib/libane_python.so in full.
ane_install_link(lib ${CMAKE_INSTALL_LIBDIR} libane_python.so)
