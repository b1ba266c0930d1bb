# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Branches of 3 convolutions and of 1, averaged and added, for series
layers:
  - batch_norm
  - op: add
    branches:
      - - {op: conv1d_bn_relu, out_channels: 4, kernel_size: 3, stride: 2, padding: 0}
        - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3, stride: 2, padding: 0}
        - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2, padding: 0}
        - global_avg_pool
      - - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2, padding: 0}
        - global_avg_pool
  - linear
