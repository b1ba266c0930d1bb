description: Each channel's statistics and coarse spectrum, then two hidden layers, for sensors' frames
layers:
  - op: concat
    branches:
      - [interval_statistics]
      - [difference, interval_statistics]
      - [{op: centre, dims: [-1]}, {op: spectrum, size: $length / 4 + 1}, flatten]
  - batch_norm
  - {op: linear_bn_relu, out_features: 64}
  - {op: dropout, p: 0.2}
  - {op: linear_bn_relu, out_features: 64}
  - linear
