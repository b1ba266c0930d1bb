# Li, Qi, Li and Xu, "Revisiting long-term time series forecasting", 2023, with a narrower hidden layer.
description: A linear map and a hidden layer beside it within RevIN, for forecasting every channel
by_channel: true
training: {learning_rate: 0.002}
layers:
  - op: revin
    layers:
      - op: add
        branches:
          - [{op: linear, out_features: $outputs / $channels}]
          - [{op: linear_relu_dropout, out_features: 64}, {op: linear, out_features: $outputs / $channels}]
  - transpose
  - flatten
