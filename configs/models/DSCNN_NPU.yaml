# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: A convolution and 4 separable ones of 64 channels, for audio
layers:
  - op: conv2d_bn_relu
    out_channels: 64
    kernel_size: [10, 4]
    stride: 2
    padding: [4 + $height - $height / 2 * 2, 1 + $length - $length / 2 * 2]
  - {op: dropout, p: 0.2}
  - {op: separable2d, out_channels: 64}
  - {op: separable2d, out_channels: 64}
  - {op: separable2d, out_channels: 64}
  - {op: separable2d, out_channels: 64}
  - {op: dropout, p: 0.4}
  - global_avg_pool
  - linear
