# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
# It ends in logits here: ModelZoo's ends in a softmax, to which its loss applies another.
description: 4 linear layers with batch norms, for radar point clouds
layers:
  - flatten
  - batch_norm
  - {op: linear, out_features: 64}
  - relu
  - batch_norm
  - {op: linear, out_features: 32}
  - relu
  - batch_norm
  - {op: linear, out_features: 16}
  - batch_norm
  - linear
