layer: true
rank: 0
steps:
  - return elu(x, alpha=1.6732632423543772) * 1.0507009873554805
