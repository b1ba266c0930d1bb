# One network of Ismail-Fawaz et al., "LITE: Light Inception with boosTing tEchniques for time series
# classification", 2023. Their ensemble is ensemble_size: 5.
description: Fixed and learned filters, then two dilated separable convolutions, for series
layers:
  - op: concat
    branches:
      - [{op: conv1d, out_channels: 32, kernel_size: 40, padding: same, bias: false}]
      - [{op: conv1d, out_channels: 32, kernel_size: 20, padding: same, bias: false}]
      - [{op: conv1d, out_channels: 32, kernel_size: 10, padding: same, bias: false}]
      - [trend_filters, relu]
  - batch_norm
  - relu
  - {op: separable1d, out_channels: 32, kernel_size: 20, dilation: 2}
  - {op: separable1d, out_channels: 32, kernel_size: 10, dilation: 4}
  - global_avg_pool
  - linear
