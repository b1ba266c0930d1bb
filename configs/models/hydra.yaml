# Dempster, Schmidt and Webb, "Hydra", 2023. It has six dilations here, whatever the length.
description: Groups of random kernels that compete, and a ridge head, for series
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - op: concat
    branches:
      - [{op: random_kernels, pooling: winner, kernels: 256, dilations: 6}]
      - [difference, {op: random_kernels, pooling: winner, kernels: 256, dilations: 6}]
  - linear
