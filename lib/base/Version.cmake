# SPDX-License-Identifier: GPL-2.0-only OR MIT
# cmake -P Version.cmake
#
# Writes version.cpp and version.txt in the current folder, if the version is not what they hold.

execute_process(COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/../../packaging/version.sh
	OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
configure_file(${CMAKE_CURRENT_LIST_DIR}/version.cpp.in version.cpp @ONLY)
file(CONFIGURE OUTPUT version.txt CONTENT "${version}")
