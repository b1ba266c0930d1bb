# Xu, Zeng and Xu, "FITS", 2024. Its map of the low frequencies is real here, gives the horizon
# directly, and is solved in closed form.
description: A linear map of the lower frequencies within RevIN, for forecasting every channel
by_channel: true
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - op: revin
    layers:
      - {op: fourier, bins: $length / 4 + 1}
      - {op: linear, out_features: $outputs / $channels, bias: false}
  - transpose
  - flatten
