# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: A convolution and 9 inverted bottlenecks, for images
layers:
  - batch_norm
  - {op: conv2d_bn_relu, out_channels: 16, kernel_size: 3, stride: 2, bias: false}
  - {op: separable2d, out_channels: 16, bias: false}
  - &expansion {op: conv2d_bn_relu, out_channels: 2 * $channels, kernel_size: 1, bias: false}
  - {op: separable2d, out_channels: 24, stride: 2, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 24, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 24, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 32, stride: 2, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 32, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 32, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 48, stride: 2, bias: false}
  - *expansion
  - {op: separable2d, out_channels: 48, bias: false}
  - {op: conv2d_bn_relu, out_channels: 96, kernel_size: 1, bias: false}
  - global_avg_pool
  - linear
