# The anomaly detector of Banbury et al., "MLPerf Tiny benchmark", 2021, made for 640 features.
description: MLPerf Tiny's dense autoencoder, for samples of any shape
layers:
  - flatten
  - &wide {op: keras_linear, out_features: 128}
  - *wide
  - *wide
  - *wide
  - {op: keras_linear, out_features: 8}
  - *wide
  - *wide
  - *wide
  - *wide
  - linear
