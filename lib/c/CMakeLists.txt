# SPDX-License-Identifier: GPL-2.0-only OR MIT
# libane: one library with both the C interface and the C++ one.

ane_add_library(c USES runtime SOURCES instance.cpp libane.cpp)

set(objects
	$<TARGET_OBJECTS:ane_c>
	$<TARGET_OBJECTS:ane_runtime>
	$<TARGET_OBJECTS:ane_datapath>
	$<TARGET_OBJECTS:ane_reference>
	$<TARGET_OBJECTS:ane_program>
	$<TARGET_OBJECTS:ane_isa>
	$<TARGET_OBJECTS:ane_base>
	$<TARGET_OBJECTS:ane_version>
)

# Only a shared library has versions of symbols.
add_library(ane_compat OBJECT compat.cpp)
target_link_libraries(ane_compat PRIVATE ane_runtime_private)
# Link-time optimisation can part a .symver directive from its function.
target_compile_options(ane_compat PRIVATE -fno-lto)
ane_close_interface(ane_compat)

add_library(ane_shared SHARED ${objects} $<TARGET_OBJECTS:ane_compat>)
target_link_libraries(ane_shared PRIVATE fmt::fmt PkgConfig::libdrm PkgConfig::libhwy PkgConfig::zip)
# nodelete: a simulated job's thread may outlive dlclose().
target_link_options(ane_shared PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libane.map,--no-undefined-version
	LINKER:-z,defs,-z,nodelete)
target_include_directories(ane_shared INTERFACE
	$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
	$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
)
set_target_properties(ane_shared PROPERTIES
	OUTPUT_NAME ane
	EXPORT_NAME shared
	VERSION ${PROJECT_VERSION}
	SOVERSION ${PROJECT_VERSION_MAJOR}
	LINKER_LANGUAGE CXX
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libane.map
)

add_library(ane_static STATIC ${objects})
set_target_properties(ane_static PROPERTIES LINKER_LANGUAGE CXX)

add_library(ane INTERFACE)
target_link_libraries(ane INTERFACE ane_shared)
target_compile_features(ane INTERFACE cxx_std_20)

add_library(libane INTERFACE)
target_link_libraries(libane INTERFACE ane_shared)
target_include_directories(libane INTERFACE
	$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/libane>
	$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/libane>
)

# libane-compiler, with hidden copies of the layers below it. Only programs that compile link it.
add_library(ane_compiler_shared SHARED $<TARGET_OBJECTS:ane_compiler>)
target_link_libraries(ane_compiler_shared PRIVATE ane_compiler PUBLIC ane)
target_link_options(ane_compiler_shared PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libane-compiler.map
	LINKER:--exclude-libs,ALL,-z,defs,--gc-sections)
set_target_properties(ane_compiler_shared PROPERTIES
	OUTPUT_NAME ane-compiler
	EXPORT_NAME compiler
	VERSION ${PROJECT_VERSION}
	SOVERSION ${PROJECT_VERSION_MAJOR}
	LINKER_LANGUAGE CXX
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libane-compiler.map
)

include(Install.cmake)
