# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 3 convolutions of up to 28 channels and 3 linear layers, for series
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 12, kernel_size: 3, stride: 4}
  - {op: conv1d_bn_relu, out_channels: 24, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 28, kernel_size: 3}
  - global_avg_pool
  - {op: linear_bn_relu, out_features: 20}
  - {op: linear_bn_relu, out_features: 16}
  - linear
