# SPDX-License-Identifier: GPL-2.0-only OR MIT
# libFuzzer targets. With ANE_FUZZ they are built and run here. With ANE_TESTS, ctest makes such a
# build in the folder "fuzz" and runs them there.

# Seeds, one folder for each kind: hwx, anec, anem, npy and task, from lib/program/fuzz.
set(ANE_FUZZ_SEEDS ${PROJECT_BINARY_DIR}/seeds)

if(ANE_FUZZ)
	enable_testing()
	add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
		-gline-tables-only)
	add_compile_definitions(_GLIBCXX_ASSERTIONS)
	add_link_options(-fsanitize=address,undefined)
elseif(ANE_TESTS)
	add_test(NAME build_fuzzers COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/fuzz
		-P ${CMAKE_CURRENT_LIST_DIR}/BuildFuzzers.cmake)
	set_tests_properties(build_fuzzers PROPERTIES FIXTURES_SETUP fuzzers)
endif()

# ane_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [SEEDS folder] [OPTIONS flag...])
#
# Its test runs for 5 seconds from a fixed random seed, or for the environment's ANE_FUZZ_SECONDS
# from a fresh one. What it learns is kept in corpus/NAME, and a failing input in findings/.
#
# The target NAME exists if ANE_FUZZ or ANE_TESTS is on.
# With ANE_TESTS it is never built, and only tells the linter how to read the sources.
function(ane_add_fuzzer name)
	cmake_parse_arguments(arg "" "SEEDS" "SOURCES;LIBRARIES;OPTIONS" ${ARGN})
	if(ANE_FUZZ)
		add_executable(${name} ${arg_SOURCES})
		target_link_options(${name} PRIVATE -fsanitize=fuzzer)
		set(corpus ${PROJECT_BINARY_DIR}/corpus/${name})
		set(findings ${PROJECT_BINARY_DIR}/findings)
		file(MAKE_DIRECTORY ${corpus} ${findings})
		add_test(NAME ${name}
			COMMAND sh -c [[exec "$0" -max_total_time="${ANE_FUZZ_SECONDS:-5}" \
				-seed=1 ${ANE_FUZZ_SECONDS:+-seed=0} "$@"]]
				$<TARGET_FILE:${name}> -malloc_limit_mb=64 -timeout=60 -print_final_stats=1
				-artifact_prefix=${findings}/${name}- ${arg_OPTIONS} ${corpus} ${arg_SEEDS})
	elseif(ANE_TESTS)
		add_library(${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
		add_test(NAME ${name} COMMAND ${CMAKE_CTEST_COMMAND} --test-dir ${PROJECT_BINARY_DIR}/fuzz
			--output-on-failure --no-tests=error -R ^${name}$)
		set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED fuzzers)
	else()
		return()
	endif()
	target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()
