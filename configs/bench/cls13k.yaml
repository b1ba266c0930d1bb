# A typical model for a microcontroller.
dataset:
  synthetic: {samples: 2048, shape: [3, 128], classes: 4}
  split_factor: [1, 0, 0]
training:
  model_name: CLS_13k_NPU
  batch_size: 64
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
