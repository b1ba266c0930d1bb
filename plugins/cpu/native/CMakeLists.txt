find_package(hwy 1.2 REQUIRED)
find_package(Threads REQUIRED)

# The native backend needs no LibTorch.
add_library(trainhost_native STATIC
  activation.cpp
  arena.cpp
  batch_norm.cpp
  fusion.cpp
  kernels/bank.cpp
  kernels/cells.cpp
  kernels/functions.cpp
  kernels/layout.cpp
  kernels/loss.cpp
  kernels/moves.cpp
  kernels/normalize.cpp
  kernels/optimizer.cpp
  kernels/pairs.cpp
  kernels/panels.cpp
  kernels/pointwise.cpp
  kernels/pooled.cpp
  kernels/pooling.cpp
  kernels/product.cpp
  kernels/stencil.cpp
  kernels/transpose.cpp
  kernels/triples.cpp
  kernels/views.cpp
  layers.cpp
  loss.cpp
  native.cpp
  network.cpp
  operand.cpp
  ops.cpp
  plan.cpp
  samples.cpp
  schedule.cpp
  stages/attention.cpp
  stages/attention_head.cpp
  stages/broadcasts.cpp
  stages/convolution.cpp
  stages/convolution_gradient.cpp
  stages/dot_product_attention.cpp
  stages/elementwise.cpp
  stages/gather.cpp
  stages/input.cpp
  stages/kernel_bank.cpp
  stages/layer_norm.cpp
  stages/linear.cpp
  stages/matmul.cpp
  stages/pooled.cpp
  stages/pooling.cpp
  stages/rearranging.cpp
  stages/recurrent.cpp
  stages/reductions.cpp
  stages/resampling.cpp
  stages/sharing.cpp
  stages/weights.cpp
  stages/wide_convolution.cpp
  stages/wide_gradient.cpp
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
set(targets HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR)
set_source_files_properties(${kernels} PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(${targets}))")
# These two are also built for the CPUs of those widths that multiply bf16.
set_source_files_properties(kernels/pairs.cpp kernels/panels.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(${targets}|HWY_AVX3_ZEN4|HWY_NEON_BF16))")
