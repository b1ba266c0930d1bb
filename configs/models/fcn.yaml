# Wang, Yan and Oates, "Time series classification from scratch with deep neural networks", 2017.
description: Three wide convolutions and a global average, for series
layers:
  - {op: conv1d_bn_relu, out_channels: 128, kernel_size: 8, padding: same}
  - {op: conv1d_bn_relu, out_channels: 256, kernel_size: 5}
  - {op: conv1d_bn_relu, out_channels: 128, kernel_size: 3}
  - global_avg_pool
  - linear
