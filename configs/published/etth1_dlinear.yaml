# The protocol of Zeng, Chen, Zhang and Xu, "Are transformers effective for time series
# forecasting?", 2023: twelve months train, four validate and four test.
common:
  task_type: forecasting
dataset:
  input_data_path: ETTh1.csv
  split_rows: [8640, 2880, 2880]
  normalize: zscore
data_processing_feature_extraction:
  data_proc_transforms: [SimpleWindow]
  frame_size: 336
  stride_size: 0.003 # one row
  forecast_horizon: 96
training:
  model_name: dlinear
  loss: mse
  optimizer: adam
  learning_rate: 0.005
  weight_decay: 0
  batch_size: 32
  training_epochs: 10
  # Two epochs at the full rate, which then halves at each.
  warmup_epochs: 1
  warmup_factor: 1
  lr_scheduler: exponential
  lr_gamma: 0.5
  early_stopping_patience: 3
