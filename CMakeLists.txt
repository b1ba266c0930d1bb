cmake_minimum_required(VERSION 3.25)
project(trainhost VERSION 1.0.0 LANGUAGES C CXX)

option(TRAINHOST_BUILD_HOST "Build the trainhost program" ON)
set(TRAINHOST_PLUGINS "cpu;mps" CACHE STRING "The plugins to build, of cpu, cuda and mps")
option(TRAINHOST_CPU_LIBTORCH "Build the CPU's LibTorch backends" ON)
option(TRAINHOST_BUILD_PYTHON "Build the Python package (needs nanobind)" OFF)
option(TRAINHOST_BUILD_TESTS "Build the tests (needs GoogleTest, and Python with PyTorch)" ON)
set(TRAINHOST_SANITIZERS "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(cmake/Toolchain.cmake)

# The build tree has an installation's layout, so the host finds plugins and models the same way.
set(TRAINHOST_PLUGIN_OUTPUT ${PROJECT_BINARY_DIR}/lib/trainhost/plugins
    CACHE PATH "Where built plugins go")

set(torch_plugins ${TRAINHOST_PLUGINS})
if(NOT TRAINHOST_CPU_LIBTORCH)
  list(REMOVE_ITEM torch_plugins cpu)
endif()
if(torch_plugins)
  # The CUDA plugin names its own, but without a list LibTorch's package looks for a GPU.
  if(NOT DEFINED TORCH_CUDA_ARCH_LIST)
    set(TORCH_CUDA_ARCH_LIST 9.0)
  endif()
  find_package(Torch 2.10 REQUIRED)
endif()

add_subdirectory(sdk)
include(cmake/SdkPackage.cmake)
if(torch_plugins)
  add_subdirectory(sdk/torch)
endif()
foreach(plugin ${TRAINHOST_PLUGINS})
  add_subdirectory(plugins/${plugin})
endforeach()

if(TRAINHOST_BUILD_HOST)
  add_subdirectory(host)
endif()
if(TRAINHOST_BUILD_HOST AND TRAINHOST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/Archives.cmake)
