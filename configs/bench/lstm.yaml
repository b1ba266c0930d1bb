# Many small steps in a row.
dataset:
  synthetic: {samples: 1024, shape: [3, 32], classes: 4}
  split_factor: [1, 0, 0]
training:
  model_name: FCST_LSTM10
  batch_size: 32
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
