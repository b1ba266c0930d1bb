rank: 0
steps:
  - large = x > 20
  - return where(large, x, log(exp(where(large, 0, x)) + 1))
