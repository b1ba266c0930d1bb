# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 8 convolutions of up to 64 channels, an autoencoder for series of any length
layers:
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 64, kernel_size: 3, stride: 2}
  - {op: upsample, size: ($input_length + 7) / 8, mode: linear}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3}
  - {op: upsample, size: ($input_length + 3) / 4, mode: linear}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3}
  - {op: upsample, size: ($input_length + 1) / 2, mode: linear}
  - {op: conv1d_bn_relu, out_channels: 8, kernel_size: 3}
  - {op: upsample, size: $input_length, mode: linear}
  - {op: conv1d, out_channels: $input_channels, kernel_size: 3, padding: 1}
