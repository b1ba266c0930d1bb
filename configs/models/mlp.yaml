description: Two hidden layers of 64 with ReLU, for samples of any shape
layers:
  - flatten
  - {op: linear, out_features: 64}
  - relu
  - {op: linear, out_features: 64}
  - relu
  - linear
