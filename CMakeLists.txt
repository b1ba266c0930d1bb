cmake_minimum_required(VERSION 3.25)
project(trainhost VERSION 0.1.0 LANGUAGES C CXX)

option(TRAINHOST_BUILD_CPU_PLUGIN "Build the CPU plugin (needs LibTorch and Highway)" ON)
option(TRAINHOST_BUILD_TESTS "Build the tests (needs GoogleTest, and Python with PyTorch)" ON)
set(TRAINHOST_SANITIZERS "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/TrainhostPlugin.cmake)

# The build tree has an installation's layout, so the host finds plugins and models the same way.
set(TRAINHOST_PLUGIN_FOLDER lib/trainhost/plugins)
set(TRAINHOST_MODEL_FOLDER share/trainhost/models)

add_subdirectory(sdk)
add_subdirectory(host)
add_custom_target(product DEPENDS trainhost)

if(TRAINHOST_BUILD_CPU_PLUGIN)
  find_package(Torch REQUIRED)
  add_subdirectory(sdk/torch)
  add_subdirectory(plugins/cpu)
  add_dependencies(product trainhost_cpu)
endif()

if(TRAINHOST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
