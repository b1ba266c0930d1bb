# The base of the tests of single mechanisms. It gives the keys that would be chosen from the data,
# so that their expected values do not move with the defaults. test_defaults.py tests those.
common:
  task_type: classification
dataset:
  synthetic: {samples: 4096, shape: [3, 128], classes: 4}
  split_factor: [0.6, 0.3, 0.1]
  normalize: none
  unequal_lengths: error
data_processing_feature_extraction:
  stride_size: 0.01
  log_threshold: 1.0e-100
  scale: 1
training:
  model_name: CLS_4k_NPU
  optimizer: adam
  learning_rate: 0.002
  weight_decay: 0.0001
  lr_scheduler: cosine
  batch_size: 64
  training_epochs: 10
  label_smoothing: 0
  lambda_reg: 0
  perturbation: 0
  augment_config: none
  validate_every_epochs: 1
  keep_weights: best
  early_stopping: true
  early_stopping_patience: 5
train_logging:
  log_every_epochs: 1
