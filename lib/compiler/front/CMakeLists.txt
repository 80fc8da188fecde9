# SPDX-License-Identifier: GPL-2.0-only OR MIT
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
target_include_directories(ane_compiler SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

target_sources(ane_compiler PRIVATE
	array.cpp
	axes.cpp
	builder.cpp
	compile.cpp
	evaluate.cpp
	files.cpp
	fuse.cpp
	lowering.cpp
	net.cpp
	node.cpp
	onnx.cpp
	onnx_tensor.cpp
	operators.cpp
	ops_arithmetic.cpp
	ops_constant.cpp
	ops_index.cpp
	ops_logic.cpp
	ops_matrix.cpp
	ops_quantise.cpp
	ops_reduce.cpp
	ops_resize.cpp
	ops_shape.cpp
	ops_window.cpp
	print.cpp
	range.cpp
	recognise.cpp
	shapes.cpp
	simplify.cpp
	tidy.cpp
	${CMAKE_CURRENT_BINARY_DIR}/version.cpp
)
# These pass over all the weights.
set_source_files_properties(array.cpp fuse.cpp TARGET_DIRECTORY ane_compiler PROPERTIES
	COMPILE_OPTIONS "-ftree-vectorize")

# compilerVersion() has a digest of every source that can change a compiled model.
set(folders include/ane lib/base lib/isa lib/program lib/compiler)
list(TRANSFORM folders PREPEND ${PROJECT_SOURCE_DIR}/)
list(TRANSFORM folders APPEND /*)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folders})
list(FILTER sources INCLUDE REGEX "\\.(cpp|h|def)$")
list(FILTER sources EXCLUDE REGEX "/(tests|fuzz)/[^/]*$")
add_custom_command(OUTPUT version.cpp
	COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} "-DSOURCES=${sources}"
		-DOUTPUT=version.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/Version.cmake
	DEPENDS Version.cmake ${sources}
	VERBATIM)
add_custom_target(ane_compiler_version DEPENDS version.cpp)
add_dependencies(ane_compiler ane_compiler_version)

add_subdirectory(tests)
add_subdirectory(fuzz)
