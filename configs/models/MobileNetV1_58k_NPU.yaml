# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: A convolution and 7 separable ones, for images
layers:
  - batch_norm
  - {op: conv2d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2}
  - {op: separable2d, out_channels: 32}
  - {op: separable2d, out_channels: 64, stride: 2}
  - {op: separable2d, out_channels: 64}
  - {op: separable2d, out_channels: 96, stride: 2}
  - {op: separable2d, out_channels: 96}
  - {op: separable2d, out_channels: 128, stride: 2}
  - {op: separable2d, out_channels: 128}
  - global_avg_pool
  - linear
