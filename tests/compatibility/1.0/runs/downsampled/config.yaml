common:
  task_type: classification
  target_flash: auto
  target_ram: auto
  target_cpu: auto
  target_compiler: "auto"
  target_check: true
  run_name: "{date-time}/{model_name}"
  projects_path: "/srv/example/runs/data/projects"
dataset:
  input_data_path: "/srv/example/runs/recordings"
  format: auto
  separator: auto
  decimal_mark: auto
  split_factor: [0.6, 0.3, 0.1]
  split_rows: []
  split_type: amongst_files
  split_order: auto
  normalize: zscore
  unequal_lengths: error
  sequence_length: auto
  cache: true
data_processing_feature_extraction:
  data_proc_transforms: [Downsample, SimpleWindow]
  feat_ext_transform: [FFT_FE, FFT_POS_HALF, ABS, LOG_DB]
  variables: all
  target_variables: []
  frame_size: 16
  stride_size: 0.01
  forecast_horizon: 1
  sampling_rate: 5.0
  new_sr: 2.0
  scale: 1.0
  offset: 0
  feature_size_per_frame: auto
  num_frame_concat: 1
  frame_skip: 1
  min_bin: 1
  normalize_bin: false
  analysis_bandwidth: 1
  dc_remove: true
  stacking: 2D1
  q15_scale_factor: 4
  log_mul: 20.0
  log_base: 10.0
  log_threshold: 1.0e-100
  window_count: 1
  chunk_size: 1
  fft_size: 1
  augment_copies: 1
  image_height: auto
  image_width: auto
  image_num_channel: auto
  image_mean: [0.0]
  image_scale: [1.0]
  pad_value: 0
  binary_threshold: 128
  clahe_clip_limit: 2.0
  clahe_tile_grid_size: [8, 8]
  sobel_mode: magnitude
  sobel_ksize: 3
  laplacian_ksize: 3
  augmentation_transform: []
  horizontal_flip_prob: 0.5
  vertical_flip_prob: 0.5
  random_rotation_deg: 15.0
  color_jitter_brightness: 0.1
  color_jitter_contrast: 0.1
  color_jitter_saturation: 0.05
  color_jitter_hue: 0.01
  audio_feature: MFCC
  audio_duration_ms: 1000
  normalize_audio: true
  mono: true
  n_mfcc: 10
  n_mels: 40
  frame_length_ms: 30
  frame_step_ms: 20
model:
  layers:
    - {op: conv1d, out_channels: 4, kernel_size: 3, bias: false}
    - batch_norm
    - relu
    - {op: dropout, p: 0.1}
    - global_avg_pool
    - linear
training:
  enable: true
  ensemble_size: 1
  seed: 42
  training_epochs: 4
  batch_size: 8
  sampler: shuffle
  loss: auto
  huber_delta: 1.0
  quantiles: [0.05, 0.25, 0.5, 0.75, 0.95]
  label_smoothing: 0.0
  lambda_reg: 0.0
  optimizer: adam
  learning_rate: 0.03
  momentum: 0.9
  betas: [0.9, 0.999]
  rmsprop_alpha: 0.9
  optimizer_eps: auto
  lbfgs_history: 10
  weight_decay: 0.0001
  ema_decay: 0.0
  lr_scheduler: cosineannealinglr
  warmup_epochs: 0
  warmup_factor: 0.01
  lr_step_size: 30
  lr_gamma: 0.1
  lr_patience: 10
  lr_min: 0.0
  gradient_accumulation_steps: 1
  grad_clip_norm: 0.0
  grad_clip_value: 0.0
  num_gpus: 1
  rank_timeout: 600.0
  num_threads: 1
  num_workers: auto
  compile_model: auto
  compile_backend: "auto"
  compile_mode: default
  native_amp: false
  precision: auto
  memory_limit: auto
  monitor: "auto"
  validate_every_epochs: 1
  validate_every_steps: 5
  validation_samples: 0
  early_stopping: true
  early_stopping_patience: 5
  early_stopping_min_delta: 0.0
  max_steps: 0
  max_time: 0.0
  stop_when: []
  stop_command_timeout: 60.0
  checkpoint_interval: auto
  init_skip: []
  replace_head: false
  freeze: []
  freeze_statistics: true
  quantization: 0
  quantization_method: QAT
  quantization_weight_bitwidth: 8
  quantization_activation_bitwidth: 8
  quantization_epochs: auto
  quantization_learning_rate: auto
  auto_quantization: false
  autoquant_tolerance_classification: 0.05
  autoquant_tolerance_regression: 0.05
  autoquant_tolerance_forecasting: 2.0
  autoquant_tolerance_anomaly: 2.0
  output_int: auto
testing:
  enable: true
  skip_train: false
  interval_level: 0.9
  conformal: false
  anomaly_score: mse
  anomaly_unit: frame
  threshold_sigmas: 3.0
  threshold_quantile: 0.0
  threshold_factor: 1.0
train_logging:
  verbosity: normal
  log_every_epochs: 1
  log_every_steps: 0
  track_performance_metrics: false
  report: false
  tensorboard: false
  mlflow_timeout: 5.0
sweep:
  method: grid
  trials: auto
  metric: "auto"
