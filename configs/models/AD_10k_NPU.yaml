# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 6 convolutions of up to 32 channels, an autoencoder for series
layers:
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3, stride: 2}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3, stride: 2}
  - {op: upsample, scale_factor: 4}
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3}
  - {op: conv1d_bn_relu, out_channels: 16, kernel_size: 3}
  - {op: conv1d, out_channels: $input_channels, kernel_size: 3, padding: 1}
  - {op: upsample, scale_factor: 2}
