# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 6 linear layers that narrow to an eighth, an autoencoder
layers:
  - flatten
  - {op: linear, out_features: $input_size / 2}
  - relu
  - {op: linear, out_features: $input_size / 4}
  - relu
  - {op: linear, out_features: $input_size / 8}
  - relu
  - {op: linear, out_features: $input_size / 4}
  - relu
  - {op: linear, out_features: $input_size / 2}
  - relu
  - linear
