# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 4 convolutions of up to 32 channels and 1 linear layer, for series
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 5}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3}
  - {op: max_pool1d, kernel_size: 3, stride: 2, padding: 1}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 5, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 5, stride: 2}
  - global_avg_pool
  - linear
