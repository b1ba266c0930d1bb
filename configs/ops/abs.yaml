layer: true
rank: 0
steps:
  - return x * ((x > 0) - (x < 0))
