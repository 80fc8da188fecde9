# SPDX-License-Identifier: GPL-2.0-only OR MIT
# cmake -DFOLDER=DIR -P BuildFuzzers.cmake
#
# libFuzzer needs clang, and every library built again with it, so it has a build folder of its own.

execute_process(
	COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/.. -B ${FOLDER} -G Ninja -DANE_FUZZ=ON
		-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
	COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} --build ${FOLDER} COMMAND_ERROR_IS_FATAL ANY)
