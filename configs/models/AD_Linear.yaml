# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: 6 linear layers that narrow to a sixteenth, an autoencoder
layers:
  - flatten
  - {op: linear_bn_relu, out_features: $input_size / 4}
  - {op: linear_bn_relu, out_features: $input_size / 8}
  - {op: linear_bn_relu, out_features: $input_size / 16}
  - {op: linear_bn_relu, out_features: $input_size / 8}
  - {op: linear_bn_relu, out_features: $input_size / 4}
  - linear
