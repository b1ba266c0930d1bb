# ModelZoo's defaults, for a config that names a target_device. The first entry that has a key wins:
# constant_rate where there is no schedule, then the task's (or else classification), then every_task,
# then keys.
constant_rate:
  training: {warmup_epochs: 0}

classification: &classification
  training: {sampler: balanced}
image_classification:
  <<: *classification
  data_processing_feature_extraction:
    {image_height: 28, image_width: 28, image_num_channel: 1, image_mean: 0.1307, image_scale: 0.3081}
audio_classification:
  <<: *classification
  data_processing_feature_extraction: {sampling_rate: 16000}
regression: {}
generic_timeseries_regression: {}
forecasting: &forecasting
  training: {quantization: 1, monitor: smape}
generic_timeseries_forecasting: *forecasting
anomaly_detection: {}
generic_timeseries_anomalydetection: {}

every_task:
  data_processing_feature_extraction: {variables: 1}
  training: {quantization: 2, warmup_epochs: 1}

# What any other config has chosen from its data. Batch statistics and stopping are left open.
keys:
  common: {task_type: classification}
  dataset:
    {split_factor: [0.6, 0.3, 0.1], normalize: none, unequal_lengths: error, time_column: none,
     series_column: none, group_column: none}
  data_processing_feature_extraction:
    {stride_size: 0.01, sampling_rate: 1, resampling: plain, scale: 1, log_threshold: 1.0e-100,
     target_at: mean}
  training:
    {training_epochs: 10, batch_size: 64, perturbation: 0, label_smoothing: 0, optimizer: sgd,
     learning_rate: 0.002, weight_decay: 0.0001, lr_scheduler: cosineannealinglr}
