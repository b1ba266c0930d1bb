find_package(hwy 1.2 REQUIRED)
find_package(Threads REQUIRED)

# The native backend needs no LibTorch.
add_library(trainhost_native STATIC
  native/activation.cpp
  native/arena.cpp
  native/batch_norm.cpp
  native/kernels/layout.cpp
  native/kernels/loss.cpp
  native/kernels/optimizer.cpp
  native/kernels/pointwise.cpp
  native/kernels/pooling.cpp
  native/kernels/product.cpp
  native/kernels/transpose.cpp
  native/native.cpp
  native/network.cpp
  native/plan.cpp
  native/stages/convolution.cpp
  native/stages/input.cpp
  native/stages/linear.cpp
  native/stages/pooling.cpp
  native/team.cpp
  native/update.cpp
  native/variables.cpp)
target_include_directories(trainhost_native PUBLIC .)
target_link_libraries(trainhost_native PUBLIC trainhost::sdk PRIVATE hwy::hwy Threads::Threads)
# One build of the kernels for each vector width. The rest add nothing that they use, and SVE's
# vectors have no size at compile time, which register tiles need.
target_compile_definitions(trainhost_native PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")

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
target_compile_definitions(trainhost_cpu PRIVATE TRAINHOST_VERSION="${PROJECT_VERSION}")
