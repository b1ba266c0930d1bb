# The anomaly detector of Banbury et al., "MLPerf Tiny benchmark", 2021, made for 640 features.
description: MLPerf Tiny's dense autoencoder, for samples of any shape
layers:
  - flatten
  - &wide {op: linear_bn_relu, out_features: 128, eps: 0.001}
  - *wide
  - *wide
  - *wide
  - {op: linear_bn_relu, out_features: 8, eps: 0.001}
  - *wide
  - *wide
  - *wide
  - *wide
  - linear
