# Li, Qi, Li and Xu, "Revisiting long-term time series forecasting", 2023, in closed form and without a bias.
description: One linear map within RevIN, for forecasting every channel
by_channel: true
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - {op: revin, layers: [{op: linear, out_features: $outputs / $channels, bias: false}]}
  - transpose
  - flatten
