cmake_minimum_required(VERSION 3.25)
project(trainhost_cpu LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED COMPONENTS torch)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_subdirectory(native)

add_library(trainhost_cpu_device STATIC
  compile.cpp
  machine.cpp
  performance.cpp
  precision.cpp
  preflight.cpp
  tensor_memory.cpp)
target_link_libraries(trainhost_cpu_device PUBLIC trainhost_native trainhost::torch)

trainhost_add_plugin(cpu plugin.cpp)
target_link_libraries(trainhost_cpu PRIVATE trainhost_cpu_device)
target_compile_definitions(trainhost_cpu PRIVATE TRAINHOST_VERSION="${trainhost_VERSION}")

# MKL loads the kernels for the processor by name.
file(GLOB mkl_kernels ${TORCH_INSTALL_PREFIX}/lib/libmkl_*.so.*)
list(FILTER mkl_kernels INCLUDE REGEX "libmkl_(def|mc|avx|vml)[^/]*$")
trainhost_package_plugin(cpu BUNDLE ${mkl_kernels})
