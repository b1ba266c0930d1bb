# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 4 convolutions of up to 68 channels and 3 linear layers, for series
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3}
  - {op: conv1d_bn_relu, out_channels: 40, kernel_size: 5}
  - {op: conv1d_bn_relu, out_channels: 36, kernel_size: 1}
  - {op: conv1d_bn_relu, out_channels: 68, kernel_size: 7}
  - global_avg_pool
  - {op: linear_bn_relu, out_features: 120}
  - {op: linear_bn_relu, out_features: 64}
  - linear
