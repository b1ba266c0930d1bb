# After Guillaume, Vrain and Elloumi, "Random dilated shapelet transform", 2022, with correlation for their distance.
description: Matches with 3,072 pieces of the training series, and a ridge head
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - {op: random_kernels, pooling: match, kernels: 192, dilations: 16, kernel_size: 11}
  - linear
