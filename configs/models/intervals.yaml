description: Statistics over stretches of a series, its differences and its spectrum, and a ridge head
training: {optimizer: ridge, quantization_method: PTQ}
layers:
  - op: concat
    branches:
      - [{op: interval_statistics, levels: 5}]
      - [difference, {op: interval_statistics, levels: 5}]
      - [{op: spectrum, size: $length}, {op: interval_statistics, levels: 5}]
  - linear
