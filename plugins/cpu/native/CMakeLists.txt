find_package(hwy 1.2 REQUIRED)
find_package(Threads REQUIRED)

# The native backend needs no LibTorch.
add_library(trainhost_native STATIC
  activation.cpp
  arena.cpp
  batch_norm.cpp
  kernels/functions.cpp
  kernels/layout.cpp
  kernels/loss.cpp
  kernels/lstm.cpp
  kernels/moves.cpp
  kernels/normalize.cpp
  kernels/optimizer.cpp
  kernels/pointwise.cpp
  kernels/pooling.cpp
  kernels/product.cpp
  kernels/stencil.cpp
  kernels/transpose.cpp
  layers.cpp
  loss.cpp
  native.cpp
  network.cpp
  plan.cpp
  stages/attention.cpp
  stages/convolution.cpp
  stages/convolution_gradient.cpp
  stages/elementwise.cpp
  stages/input.cpp
  stages/layer_norm.cpp
  stages/linear.cpp
  stages/lstm.cpp
  stages/pooling.cpp
  stages/rearranging.cpp
  stages/resampling.cpp
  stages/weights.cpp
  team.cpp
  update.cpp
  variables.cpp)
# Highway includes a kernel's file again for each vector width.
get_target_property(kernels trainhost_native SOURCES)
list(FILTER kernels INCLUDE REGEX "^kernels/")
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(trainhost_native PUBLIC ..)
target_link_libraries(trainhost_native PUBLIC trainhost::sdk PRIVATE hwy::hwy Threads::Threads)
# One build of the kernels for each vector width. The rest add nothing that they use, and SVE's
# vectors have no size at compile time, which register tiles need.
target_compile_definitions(trainhost_native PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
