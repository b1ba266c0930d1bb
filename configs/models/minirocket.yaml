# Dempster, Schmidt and Webb, "MiniRocket", 2021. Every dilation has as many features here, and every other one is padded.
description: 10,752 features of fixed kernels and a ridge head, for series
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - {op: random_kernels, kernels: 84, dilations: 32, thresholds: 4}
  - linear
