# Zeng, Chen, Zhang and Xu, "Are transformers effective for time series forecasting?", 2023.
description: A linear map each for trend and remainder, for forecasting every channel
by_channel: true
layers:
  - op: add
    branches:
      - - {op: subtract, branches: [[], [{op: moving_average, kernel_size: 25}]]}
        - {op: linear, out_features: $outputs / $channels}
      - - {op: moving_average, kernel_size: 25}
        - {op: linear, out_features: $outputs / $channels}
  - transpose
  - flatten
