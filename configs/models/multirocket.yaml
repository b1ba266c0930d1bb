# Tan, Dempster, Bergmeir and Webb, "MultiRocket", 2022.
description: Four poolings of fixed kernels, on a series and its differences, and a ridge head
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - op: concat
    branches:
      - [{op: random_kernels, pooling: runs, kernels: 84, dilations: 18, thresholds: 4}]
      - [difference, {op: random_kernels, pooling: runs, kernels: 84, dilations: 18, thresholds: 4}]
  - linear
