common:
  task_type: image_classification
dataset:
  input_data_path: fashion-mnist # the four IDX files
  split_factor: [1, 0, 0]
training:
  model_name: Lenet5
  optimizer: adam
  learning_rate: 0.002
  weight_decay: 0.0001
  lr_scheduler: cosine
  batch_size: 64
  training_epochs: 10
