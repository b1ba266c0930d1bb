cmake_minimum_required(VERSION 3.25)
project(trainhost_mps LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED COMPONENTS torch)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# LibTorch exports the MPS hooks everywhere, so this builds without a Mac or Objective-C.
add_library(trainhost_mps_device STATIC
  compile.cpp
  performance.cpp
  precision.cpp
  preflight.cpp)
target_link_libraries(trainhost_mps_device PUBLIC trainhost::torch)

trainhost_add_plugin(mps plugin.cpp)
target_link_libraries(trainhost_mps PRIVATE trainhost_mps_device)
target_compile_definitions(trainhost_mps PRIVATE TRAINHOST_VERSION="${trainhost_VERSION}")

trainhost_package_plugin(mps NEEDS
  "It needs LibTorch ${Torch_VERSION}: link the folder of its libraries as lib/trainhost/plugins/mps")
