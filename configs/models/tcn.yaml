# Bai, Kolter and Koltun, "An empirical evaluation of generic convolutional and recurrent networks for
# sequence modeling", 2018. It has batch norm for their weight norm, and its head sees the mean of all steps.
description: Four residual blocks of dilated causal convolutions, for series
layers:
  - {op: temporal_block, dilation: 1, downsample: [{op: conv1d, out_channels: 32, kernel_size: 1}]}
  - {op: temporal_block, dilation: 2}
  - {op: temporal_block, dilation: 4}
  - {op: temporal_block, dilation: 8}
  - global_avg_pool
  - linear
