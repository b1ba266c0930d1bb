# A step of microseconds: bound by overhead.
dataset:
  synthetic: {samples: 2048, shape: [8], classes: 4}
  split_factor: [1, 0, 0]
training:
  model_name: mlp
  batch_size: 64
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
