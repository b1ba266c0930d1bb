# Small images.
dataset:
  synthetic: {samples: 2048, shape: [1, 28, 28], classes: 10}
  split_factor: [1, 0, 0]
training:
  model_name: Lenet5
  batch_size: 64
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
