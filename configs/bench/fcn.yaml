# Wide convolutions: bound by arithmetic.
dataset:
  synthetic: {samples: 512, shape: [1, 150], classes: 4}
  split_factor: [1, 0, 0]
model:
  layers:
    - {op: conv1d_bn_relu, out_channels: 128, kernel_size: 7}
    - {op: conv1d_bn_relu, out_channels: 256, kernel_size: 5}
    - {op: conv1d_bn_relu, out_channels: 128, kernel_size: 3}
    - global_avg_pool
    - linear
training:
  batch_size: 16
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
  weight_decay: 0
  lr_scheduler: none
  early_stopping: false
