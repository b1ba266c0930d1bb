# Tells four kinds of generated vibration apart. Needs no data, and takes a few seconds.
dataset:
  synthetic: {samples: 4096, shape: [3, 128], classes: 4}
training:
  model_name: CLS_4k_NPU
