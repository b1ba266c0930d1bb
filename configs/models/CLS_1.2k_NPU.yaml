# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 3 convolutions of up to 16 channels and 1 linear layer, for series
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 5}
  - {op: conv1d_bn_relu, out_channels: 12, kernel_size: 3}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3}
  - global_avg_pool
  - linear
