# What each case of cases.yaml starts from. A config needs data; this is never read.
dataset:
  input_data_path: cases.yaml
model:
  layers: [{op: linear, out_features: 6}, linear]
training:
  seed: 7
  optimizer: sgd
  learning_rate: 0.05
  momentum: 0.9
  weight_decay: 0.01
  output_int: false
