# SPDX-License-Identifier: GPL-2.0-only OR MIT
# A project of its own, built against the installed library:
#
#     cmake -S . -B /tmp/ane-examples && cmake --build /tmp/ane-examples
cmake_minimum_required(VERSION 3.16)
project(ane-examples LANGUAGES C CXX)

find_package(ane 1.0 REQUIRED)

add_executable(add-c add.c)
target_link_libraries(add-c PRIVATE ane::libane)

add_executable(add-cpp add.cpp)
target_link_libraries(add-cpp PRIVATE ane::ane)
