# One file of the Skoltech Anomaly Benchmark, after its convolutional autoencoder: the first 400 rows
# train and set the threshold, and each later row is flagged or not.
common:
  task_type: anomaly_detection
dataset:
  input_data_path: SKAB/valve1/0.csv
  label_column: anomaly
  split_rows: [400]
  normalize: zscore
data_processing_feature_extraction:
  variables: 8 # the sensors, without the changepoint column
  data_proc_transforms: [SimpleWindow]
  frame_size: 60
  stride_size: 0.02 # one row
model:
  layers:
    - {op: conv1d, out_channels: 32, kernel_size: 7, stride: 2, padding: same}
    - relu
    - {op: dropout, p: 0.2}
    - {op: conv1d, out_channels: 16, kernel_size: 7, stride: 2, padding: same}
    - relu
    - {op: upsample, scale_factor: 2}
    - {op: conv1d, out_channels: 16, kernel_size: 7, padding: same}
    - relu
    - {op: dropout, p: 0.2}
    - {op: upsample, scale_factor: 2}
    - {op: conv1d, out_channels: 32, kernel_size: 7, padding: same}
    - relu
    # The benchmark's model ends in one channel, which stands for every sensor. One that rebuilds
    # each sensor learns 400 rows by heart, and then flags most of what follows.
    - {op: conv1d, out_channels: 1, kernel_size: 7, padding: same}
    - {op: reshape, shape: [1, 1, $length]}
    - {op: upsample, size: [$input_channels, $length]}
    - flatten
training:
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 0
  lr_scheduler: none
  batch_size: 32
  # The benchmark stops early on the last tenth of the frames. With `split_rows: [306, 94, 0]`,
  # that comes after a median of 40 epochs over the 34 files.
  training_epochs: 40
testing:
  anomaly_score: mae
  anomaly_unit: row
  threshold_quantile: 0.999
  threshold_factor: 1.3333
