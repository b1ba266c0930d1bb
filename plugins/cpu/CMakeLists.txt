cmake_minimum_required(VERSION 3.25)
project(trainhost_cpu LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
option(TRAINHOST_CPU_LIBTORCH "Build the CPU's LibTorch backends" ON)

add_subdirectory(native)

add_library(trainhost_cpu_device STATIC
  compile.cpp
  flat_update.cpp
  machine.cpp
  performance.cpp
  precision.cpp
  preflight.cpp
  timing.cpp
  torch_backends.cpp)
target_link_libraries(trainhost_cpu_device PUBLIC trainhost_native PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(trainhost_cpu_device PUBLIC TRAINHOST_VERSION="${trainhost_VERSION}")

# Built with the host, the native plugin is part of it, and takes its libraries from the host's folder.
if(TRAINHOST_BUILD_HOST)
  set(TRAINHOST_PLUGIN_COMPONENT host)
endif()
trainhost_add_plugin(cpu plugin.cpp)
target_link_libraries(trainhost_cpu PRIVATE trainhost_cpu_device)
if(TRAINHOST_BUILD_HOST)
  target_link_libraries(trainhost_cpu PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,-rpath,/nonexistent>)
  _trainhost_bundle(lib/trainhost host MODULES $<TARGET_FILE:trainhost_cpu>)
  _trainhost_search_only(lib/trainhost/plugins/libtrainhost_cpu.so $ORIGIN/.. host)
else()
  trainhost_package_plugin(cpu BUNDLE)
endif()

if(TRAINHOST_CPU_LIBTORCH)
  add_subdirectory(torch)
  add_dependencies(trainhost_cpu trainhost_cpu_torch)
endif()
