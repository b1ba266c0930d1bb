# The keyword spotter of Banbury et al., "MLPerf Tiny benchmark", 2021, made for 49 frames of 10 MFCCs.
description: MLPerf Tiny's DS-CNN, for audio
layers:
  - {op: keras_conv2d, out_channels: 64, kernel_size: [10, 4], stride: 2}
  - {op: dropout, p: 0.2}
  - {op: keras_separable2d, out_channels: 64}
  - {op: keras_separable2d, out_channels: 64}
  - {op: keras_separable2d, out_channels: 64}
  - {op: keras_separable2d, out_channels: 64}
  - {op: dropout, p: 0.4}
  - global_avg_pool
  - linear
