# SPDX-License-Identifier: GPL-2.0-only OR MIT
include(CMakePackageConfigHelpers)

install(TARGETS ane_shared ane_compiler_shared ane libane EXPORT aneTargets)
install(TARGETS ane_static)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ane ${PROJECT_SOURCE_DIR}/include/libane
	TYPE INCLUDE)
# Not in include/drm, which belongs to the kernel's headers.
install(FILES ${PROJECT_SOURCE_DIR}/include/uapi/drm/ane_accel.h
	DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/libane)

set(fmt_library "-l:$<TARGET_SONAME_FILE_NAME:fmt::fmt>")
get_target_property(fmt_type fmt::fmt TYPE)
if(NOT fmt_type STREQUAL SHARED_LIBRARY)
	set(fmt_library -lfmt)
endif()
# The name that programs load, which differs between distributions.
file(REAL_PATH ${pkgcfg_lib_zip_zip} zip_file)
string(REGEX MATCH [[libzip\.(so\.[0-9]+|a)]] zip_library ${zip_file})
configure_file(libane.a.in libane.a.in @ONLY)
file(GENERATE OUTPUT script/libane.a INPUT ${CMAKE_CURRENT_BINARY_DIR}/libane.a.in)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/script/libane.a TYPE LIB)

# Old clients name /usr/lib/libane.a in full, wherever the distribution keeps its libraries.
ane_install_link(lib ${CMAKE_INSTALL_LIBDIR} libane.a)
ane_install_link(lib ${CMAKE_INSTALL_LIBDIR} libane_static.a)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ane)
write_basic_package_version_file(aneConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT aneTargets NAMESPACE ane:: DESTINATION ${package_dir})
install(FILES aneConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/aneConfigVersion.cmake
	DESTINATION ${package_dir})

# The file holds the prefix and the version, which are only final when the installation runs.
function(install_pkg_config name language flags libraries)
	set(version @version@)
	set(prefix_variable "\${prefix}")
	set(CMAKE_INSTALL_PREFIX @prefix@)
	cmake_path(APPEND prefix_variable ${CMAKE_INSTALL_LIBDIR} OUTPUT_VARIABLE libdir)
	cmake_path(APPEND prefix_variable ${CMAKE_INSTALL_INCLUDEDIR} OUTPUT_VARIABLE includedir)
	set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc)
	configure_file(libane.pc.in ${file}.in @ONLY)
	install(CODE "
		string(REPLACE \" \" \"\\\\ \" prefix \"\${CMAKE_INSTALL_PREFIX}\")
		file(STRINGS [[${PROJECT_BINARY_DIR}/lib/base/version.txt]] version)
		configure_file([[${file}.in]] [[${file}]] @ONLY)")
	install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install_pkg_config(ane C++20 [[-I${includedir}]] -lane)
install_pkg_config(ane-compiler "C++20, with the compiler" [[-I${includedir}]] "-lane-compiler -lane")
install_pkg_config(libane C [[-I${includedir}/libane]] -lane)

# Without this, a program that links -lane would not start until the next boot or update.
install(CODE [[
	if("$ENV{DESTDIR}" STREQUAL "" AND CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
		execute_process(COMMAND /sbin/ldconfig)
	endif()
]])
