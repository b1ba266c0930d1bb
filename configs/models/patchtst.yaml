# Nie, Nguyen, Sinthong and Kalagnanam, "A time series is worth 64 words", 2023, in their size for small data.
# Each channel of a frame is standardized, and its forecast gets that mean and deviation back.
description: Three attention blocks of width 16 over patches of 16 steps, for forecasting every channel
by_channel: true
layers:
  - op: plus
    branches:
      - - op: multiply
          branches:
            - - {op: standardize, dims: [-1]}
              - {op: pad, padding: [0, 8], mode: replicate}
              - {op: unfold, size: 16, step: 8}
              - {op: linear, out_features: 16}
              - position_embedding
              - {op: dropout, p: 0.3}
              - patch_encoder
              - patch_encoder
              - patch_encoder
              - {op: reshape, shape: [$channels, $height * $length]}
              - {op: linear, out_features: $outputs / $channels}
            - [{op: deviation, dims: [-1]}]
      - [{op: mean, dims: [-1]}]
  - transpose
  - flatten
