# ModelZoo's defaults, for a config that names a target_device. The first entry that has a key wins:
# constant_rate where there is no schedule, then the task's (or else classification), then every_task.
constant_rate:
  training: {warmup_epochs: 0}

classification: &classification
  training: {sampler: balanced}
image_classification:
  <<: *classification
  data_processing_feature_extraction:
    {image_height: 28, image_width: 28, image_num_channel: 1, image_mean: 0.1307, image_scale: 0.3081}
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
