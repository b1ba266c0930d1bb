# Seven states of a ceiling fan, from a three-axis accelerometer. The data is Shawn Hymel's, from
# the GitHub repository ShawnHymel/tinyml-example-anomaly-detection: a folder of CSV files a class.
# If yours is elsewhere, add --set dataset.input_data_path=FOLDER.
common:
  task_type: classification
dataset:
  input_data_path: ../../shared/data/ceiling-fan
  split_factor: [0.6, 0.3, 0.1]
data_processing_feature_extraction:
  data_proc_transforms: [SimpleWindow]
  frame_size: 128
  stride_size: 0.25
  variables: 3
training:
  model_name: CLS_13k_NPU
  optimizer: adam
  lr_scheduler: cosine
  weight_decay: 0.0001
  learning_rate: 0.002
  batch_size: 64
  training_epochs: 20
