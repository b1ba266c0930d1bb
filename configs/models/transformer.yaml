description: Two pre-norm attention blocks of width 64 over patches of 4 steps, for series
layers:
  - batch_norm
  - {op: conv1d, out_channels: 64, kernel_size: 8, stride: 4, padding: 2}
  - transpose
  - position_embedding
  - &attention {op: residual, layers: [layer_norm, {op: attention, num_heads: 4}]}
  - &feed_forward
    op: residual
    layers: [layer_norm, {op: linear, out_features: 128}, gelu, {op: linear, out_features: 64}]
  - *attention
  - *feed_forward
  - layer_norm
  - transpose
  - global_avg_pool
  - linear
