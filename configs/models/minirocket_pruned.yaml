description: The 256 most useful of 3,072 such features, for a microcontroller
training: {optimizer: ridge, kernel_draws: 12, quantization_method: PTQ}
layers:
  - {op: random_kernels, kernels: 16, dilations: 8, thresholds: 2}
  - linear
