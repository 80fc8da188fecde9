# SPDX-License-Identifier: GPL-2.0-only OR MIT

add_library(ane_ep_objects OBJECT
	context.cpp
	factory.cpp
	group.cpp
	offer.cpp
	ort.cpp
	piece.cpp
	plan.cpp
	provider.cpp
	report.cpp
	rerun.cpp
	session.cpp
	trial.cpp
	values.cpp
	writer.cpp
)
target_link_libraries(ane_ep_objects PUBLIC ane_compiler ane_runtime ane_version fmt::fmt)
# The heavy work is the libraries'.
target_compile_options(ane_ep_objects PRIVATE -O1)

# It holds its own copy of the libraries, so that a wheel needs no libane.
add_library(onnxruntime_ep_ane MODULE)
target_link_libraries(onnxruntime_ep_ane PRIVATE ane_ep_objects)
set(hidden LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,defs,-z,nodelete)
target_link_options(onnxruntime_ep_ane PRIVATE ${hidden})

file(GLOB sources CONFIGURE_DEPENDS onnxruntime_ep_ane/*.py onnxruntime_ep_ane/py.typed)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/onnxruntime_ep_ane)
foreach(file ${sources} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime_ep_ane.so)
	cmake_path(GET file FILENAME name)
	file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/python/onnxruntime_ep_ane/${name} SYMBOLIC)
endforeach()

get_directory_property(python_dir DIRECTORY ${PROJECT_SOURCE_DIR}/lib/python DEFINITION python_dir)
install(TARGETS onnxruntime_ep_ane DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${sources} DESTINATION ${python_dir}/onnxruntime_ep_ane)
ane_install_link(${python_dir}/onnxruntime_ep_ane ${CMAKE_INSTALL_LIBDIR} libonnxruntime_ep_ane.so)

if(ANE_TESTS)
	# Copies of the provider with a function of their own around LoadedModel::run().
	set(wrap LINKER:--wrap=_ZN3ane11LoadedModel3runERKNS_10RunOptionsE)

	add_library(ane_ep_failing MODULE tests/failing.cpp)
	target_link_libraries(ane_ep_failing PRIVATE ane_ep_objects)
	target_link_options(ane_ep_failing PRIVATE ${wrap} ${hidden})

	add_library(ane_bench_provider MODULE EXCLUDE_FROM_ALL
		${PROJECT_SOURCE_DIR}/bench/host/provider.cpp)
	target_include_directories(ane_bench_provider PRIVATE .)
	target_link_libraries(ane_bench_provider PRIVATE ane_ep_objects)
	target_link_options(ane_bench_provider PRIVATE ${wrap} LINKER:-Bsymbolic)
endif()
