# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 4 linear layers, for regression
layers:
  - batch_norm
  - flatten
  - {op: linear, out_features: 32}
  - relu
  - {op: linear, out_features: 16}
  - relu
  - {op: linear, out_features: 4}
  - relu
  - linear
