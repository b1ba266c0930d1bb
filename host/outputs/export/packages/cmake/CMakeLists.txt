# Written by trainhost @VERSION@.
#
#   add_subdirectory(THIS_FOLDER)
#   target_link_libraries(YOUR_PROGRAM PRIVATE trainhost::@NAME@)
cmake_minimum_required(VERSION 3.13)
project(@NAME@ C)

add_library(trainhost_@NAME@ STATIC @SOURCES@)
add_library(trainhost::@NAME@ ALIAS trainhost_@NAME@)
target_include_directories(trainhost_@NAME@ PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(trainhost_@NAME@ PUBLIC c_std_99)
if(CMAKE_C_COMPILER_ID MATCHES "^(GNU|Clang|AppleClang)$")
  # Without a build type, CMake would ask for no optimisation at all.
  target_compile_options(trainhost_@NAME@ PRIVATE -ffunction-sections -fdata-sections $<$<CONFIG:>:-O2>)
  target_link_libraries(trainhost_@NAME@ PUBLIC m)
endif()

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(example example/main.c)
  add_executable(self_test self_test.c)
  target_link_libraries(example PRIVATE trainhost::@NAME@)
  target_link_libraries(self_test PRIVATE trainhost::@NAME@)
  enable_testing()
  add_test(NAME self_test COMMAND self_test)
endif()
