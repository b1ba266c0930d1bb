rank: 0
steps:
  - return where(x > 0, x, x * negative_slope)
