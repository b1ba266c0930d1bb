# The visual wake words model of Banbury et al., "MLPerf Tiny benchmark", 2021, made for 96 by 96 pixels.
description: MLPerf Tiny's MobileNetV1 at a quarter of the width, for images
layers:
  - {op: keras_conv2d, out_channels: 8, kernel_size: 3, stride: 2}
  - {op: keras_separable2d, out_channels: 16}
  - {op: keras_separable2d, out_channels: 32, stride: 2}
  - {op: keras_separable2d, out_channels: 32}
  - {op: keras_separable2d, out_channels: 64, stride: 2}
  - {op: keras_separable2d, out_channels: 64}
  - {op: keras_separable2d, out_channels: 128, stride: 2}
  - {op: keras_separable2d, out_channels: 128}
  - {op: keras_separable2d, out_channels: 128}
  - {op: keras_separable2d, out_channels: 128}
  - {op: keras_separable2d, out_channels: 128}
  - {op: keras_separable2d, out_channels: 128}
  - {op: keras_separable2d, out_channels: 256, stride: 2}
  - {op: keras_separable2d, out_channels: 256}
  - global_avg_pool
  - linear
