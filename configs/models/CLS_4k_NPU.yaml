# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Four convolutions of 8 to 32 channels, for series
layers:
  - batch_norm
  - {op: conv1d, out_channels: 8, kernel_size: 5, stride: 2, padding: 2}
  - batch_norm
  - relu
  - {op: conv1d, out_channels: 8, kernel_size: 3, stride: 1, padding: 1}
  - batch_norm
  - relu
  - {op: max_pool1d, kernel_size: 3, stride: 2, padding: 1}
  - {op: conv1d, out_channels: 16, kernel_size: 5, stride: 2, padding: 2}
  - batch_norm
  - relu
  - {op: conv1d, out_channels: 32, kernel_size: 5, stride: 2, padding: 2}
  - batch_norm
  - relu
  - global_avg_pool
  - linear
