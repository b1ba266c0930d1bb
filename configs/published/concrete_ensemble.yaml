# A deep ensemble of five Gaussian networks, on one of the 20 splits of the UCI concrete data.
common:
  task_type: regression
dataset:
  input_data_path: uci-concrete/data.txt
  train_indices: uci-concrete/index_train_0.txt
  test_indices: uci-concrete/index_test_0.txt
  split_factor: [1, 0, 0]
  normalize: zscore
model:
  layers: [{op: linear, out_features: 50}, relu, linear]
training:
  ensemble_size: 5
  loss: gaussian_nll
  optimizer: adam
  learning_rate: 0.01
  weight_decay: 0.0001
  lr_scheduler: cosine
  batch_size: 32
  training_epochs: 40
  early_stopping: false
