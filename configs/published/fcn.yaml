# A set of the UCR or UEA archive, by the protocol of Ismail Fawaz et al., "Deep learning for time
# series classification: a review", 2019. The batch is a tenth of the training series, 16 at most.
dataset:
  input_data_path: GunPoint # holds GunPoint_TRAIN.ts and GunPoint_TEST.ts
  split_factor: [1, 0, 0]
  normalize: per_sample # none for the multivariate sets
  unequal_lengths: resample
training:
  model_name: fcn
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 0
  batch_size: 5
  training_epochs: 2000
  lr_scheduler: plateau
  lr_gamma: 0.5
  lr_patience: 50
  lr_min: 0.0001
  monitor: train_loss
  early_stopping: false
