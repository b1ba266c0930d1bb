cmake_minimum_required(VERSION 3.25)
project(simulated_gpu LANGUAGES CXX)
find_package(CUDAToolkit 12 REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror)
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})

# It has the driver's name, so that LibTorch and Triton find it when they open the driver by name.
add_library(stand_in SHARED
  call.cpp
  capture.cpp
  cublas.cpp
  cudnn.cpp
  cudnn_rnn.cpp
  device.cpp
  driver.cpp
  launch.cpp
  memory.cpp
  nccl.cpp
  queue.cpp
  streams.cpp)
set_target_properties(stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
# Its calls to itself must not pass through the library of faults.
target_link_options(stand_in PRIVATE LINKER:-Bsymbolic)

add_library(faults SHARED faults.cpp)
target_link_libraries(faults PRIVATE stand_in ${CMAKE_DL_LIBS})
