# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 2 convolutions of up to 16 channels and 3 linear layers, for images
layers:
  - batch_norm
  - {op: conv2d_bn_relu, out_channels: 8, kernel_size: 3, padding: 0}
  - {op: max_pool2d, kernel_size: 2, stride: 2}
  - {op: conv2d_bn_relu, out_channels: 16, kernel_size: 3, padding: 0}
  - {op: max_pool2d, kernel_size: 2, stride: 2}
  - flatten
  - {op: linear, out_features: 12 * $outputs}
  - relu
  - {op: linear, out_features: 84}
  - relu
  - linear
