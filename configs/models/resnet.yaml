# Wang, Yan and Oates, "Time series classification from scratch with deep neural networks", 2017.
description: Three residual blocks of three convolutions, for series
layers:
  - {op: resnet_block, out_channels: 64}
  - {op: resnet_block, out_channels: 128}
  - {op: resnet_block, out_channels: 128, shortcut: [batch_norm]}
  - global_avg_pool
  - linear
