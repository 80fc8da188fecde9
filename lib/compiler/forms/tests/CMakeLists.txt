# SPDX-License-Identifier: GPL-2.0-only OR MIT
if(NOT ANE_TESTS)
	return()
endif()

find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
ane_add_test(forms_test SOURCES bench.cpp formulas_test.cpp images_test.cpp matrices_test.cpp
		words_test.cpp
	LIBRARIES ane_compiler_private ane_datapath ane_chain_check nlohmann_json::nlohmann_json
		OpenSSL::Crypto)
target_include_directories(forms_test PRIVATE ${PROJECT_SOURCE_DIR}/drivers/accel/ane/tests)
# It fills and compares tensors of many megabytes.
set_source_files_properties(bench.cpp PROPERTIES COMPILE_OPTIONS -O2)
