# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 2 convolutions of up to 8 channels and 1 linear layer, for regression
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 4, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3, stride: 2}
  - global_avg_pool
  - linear
