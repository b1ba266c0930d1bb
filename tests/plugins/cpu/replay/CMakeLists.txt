# A project of its own, for compilers and sanitizers that LibTorch was not built with.
cmake_minimum_required(VERSION 3.25)
project(replay LANGUAGES C CXX)

set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
include(${root}/cmake/Toolchain.cmake)
add_subdirectory(${root}/sdk sdk)
add_subdirectory(${root}/plugins/cpu/native native)
add_subdirectory(${root}/plugins/cuda/fused fused)

add_executable(replay main.cpp ../runner.cpp ../trial.cpp ../../cuda/emulator.cpp
  ../../cuda/fused_trial.cpp)
target_include_directories(replay PRIVATE ${root}/tests)
target_link_libraries(replay PRIVATE trainhost_fused trainhost_native)
