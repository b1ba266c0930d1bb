cmake_minimum_required(VERSION 3.25.2)
project(trainhost_cuda LANGUAGES C CXX)
find_package(trainhost 1.0 REQUIRED COMPONENTS torch)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT TARGET torch_cuda)
  message(FATAL_ERROR "The CUDA plugin needs a CUDA build of LibTorch, and ${Torch_DIR} is not one")
endif()

# The fused kernel and the update's, as code for Ampere and Hopper, and as PTX for what follows them.
# LibTorch's package has enabled CUDA, with flags of its own that these do not need.
set(CMAKE_CUDA_FLAGS "")
add_library(trainhost_cuda_kernels STATIC fused/kernel.cu update.cu)
set_target_properties(trainhost_cuda_kernels PROPERTIES
  CUDA_ARCHITECTURES "80-real;90" CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared
  CUDA_VISIBILITY_PRESET hidden UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(trainhost_cuda_kernels PRIVATE --expt-relaxed-constexpr --threads=0
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
add_subdirectory(fused)
target_link_libraries(trainhost_cuda_kernels PUBLIC trainhost_fused CUDA::cudart)

trainhost_add_plugin(cuda
  compile.cpp
  decisions.cpp
  driver_memory.cpp
  fused/gpu.cpp
  graph.cpp
  nccl.cpp
  performance.cpp
  plugin.cpp
  precision.cpp
  preflight.cpp
  timing.cpp)
target_link_libraries(trainhost_cuda PRIVATE trainhost::torch trainhost_cuda_kernels ${CMAKE_DL_LIBS})
set_target_properties(trainhost_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_compile_definitions(trainhost_cuda PRIVATE TRAINHOST_VERSION="${trainhost_VERSION}")

# The copy that LibTorch itself uses: in its environment, or in the package beside PyPI's wheel.
set(beside_wheel ${TORCH_INSTALL_PREFIX}/../nvidia/nccl)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${beside_wheel}/include)
find_library(NCCL_LIBRARY NAMES libnccl.so.2 nccl HINTS ${beside_wheel}/lib)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  target_include_directories(trainhost_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(trainhost_cuda PRIVATE ${NCCL_LIBRARY})
  target_compile_definitions(trainhost_cuda PRIVATE TRAINHOST_HAS_NCCL)
else()
  message(WARNING "NCCL was not found, so several GPUs will add up gradients through the host")
endif()

# CUDA's libraries are several gigabytes, and whoever has a GPU has them already.
trainhost_package_plugin(cuda NEEDS "It needs LibTorch ${Torch_VERSION} for CUDA \
${CUDAToolkit_VERSION_MAJOR}: link the folder of its libraries as lib/trainhost/plugins/cuda")
