# One network of Ismail Fawaz et al., "InceptionTime", 2020. Their ensemble is ensemble_size: 5.
# The first module has a bottleneck for a single channel too, where theirs has none.
description: Six inception modules with two shortcuts, for series
layers:
  - &three_modules
    op: add
    branches:
      - [inception_module, inception_module, inception_module]
      - [{op: conv1d, out_channels: 128, kernel_size: 1, bias: false}, batch_norm]
  - relu
  - *three_modules
  - relu
  - global_avg_pool
  - linear
