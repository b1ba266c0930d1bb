# Tells four kinds of generated vibration apart. Needs no data, and takes a second or two.
common:
  task_type: classification
dataset:
  synthetic: {samples: 4096, shape: [3, 128], classes: 4}
training:
  model_name: CLS_4k_NPU
  optimizer: adam
  learning_rate: 0.002
  training_epochs: 10
