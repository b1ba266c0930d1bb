# Few channels and long series: bound by memory.
dataset:
  synthetic: {samples: 8192, shape: [1, 512], classes: 4}
  split_factor: [1, 0, 0]
training:
  model_name: CLS_1k_NPU
  batch_size: 256
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
