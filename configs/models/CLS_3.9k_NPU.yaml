# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 4 convolutions of up to 28 channels and 1 linear layer, for series
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3, stride: 4}
  - {op: conv1d_bn_relu, out_channels: 28, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 20, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 20, kernel_size: 3}
  - global_avg_pool
  - linear
