dataset: {input_data_path: recordings, normalize: zscore}
data_processing_feature_extraction: {data_proc_transforms: [SimpleWindow], frame_size: 16}
model:
  layers:
    - {op: conv1d, out_channels: 4, kernel_size: 3, bias: false}
    - batch_norm
    - relu
    - {op: dropout, p: 0.1}
    - global_avg_pool
    - linear
training:
  optimizer: adam
  learning_rate: 0.03
  batch_size: 8
  training_epochs: 4
  validate_every_steps: 5
  num_threads: 1
  quantization: 1
  auto_quantization: 0
  stop_command: test -z "$INTERRUPT" || kill $PPID
train_logging: {tensorboard: false}
