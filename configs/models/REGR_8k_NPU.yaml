# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 4 convolutions of up to 32 channels and 2 linear layers, for regression
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3, stride: 2}
  - global_avg_pool
  - {op: linear, out_features: 32}
  - relu
  - linear
