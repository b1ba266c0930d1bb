# The image classifier of Banbury et al., "MLPerf Tiny benchmark", 2021, made for 32 by 32 pixels.
description: MLPerf Tiny's ResNet-8, for images
layers:
  - {op: keras_conv2d, out_channels: 16, kernel_size: 3}
  - op: residual
    layers:
      - {op: keras_conv2d, out_channels: 16, kernel_size: 3}
      - &second {op: conv2d, out_channels: $channels, kernel_size: 3, padding: same}
      - &norm {op: batch_norm, eps: 0.001}
  - relu
  - &halving
    op: residual
    layers: [{op: keras_conv2d, out_channels: 2 * $channels, kernel_size: 3, stride: 2}, *second, *norm]
    downsample: [{op: conv2d, out_channels: 2 * $channels, kernel_size: 1, stride: 2}]
  - relu
  - *halving
  - relu
  - global_avg_pool
  - linear
