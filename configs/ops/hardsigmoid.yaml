layer: true
rank: 0
steps:
  - return relu6(x + 3) * (1 / 6)
