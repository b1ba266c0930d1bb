# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 2 convolutions of up to 16 channels and 2 linear layers, for PIR features
layers:
  - {op: conv2d, out_channels: 8, kernel_size: 3, padding: 1}
  - relu
  - {op: max_pool2d, kernel_size: 3, stride: 2}
  - {op: conv2d, out_channels: 16, kernel_size: 3, padding: 1}
  - relu
  - {op: max_pool2d, kernel_size: 3, stride: 2}
  - flatten
  - {op: linear, out_features: 128}
  - relu
  - {op: dropout, p: 0.3}
  - linear
