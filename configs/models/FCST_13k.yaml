# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 2 convolutions of up to 64 channels and 1 linear layer, for forecasting
layers:
  - batch_norm
  - {op: conv1d_bn_relu, out_channels: 32, kernel_size: 3}
  - {op: conv1d_bn_relu, out_channels: 64, kernel_size: 3}
  - flatten
  - linear
