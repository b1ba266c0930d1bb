rank: 0
steps:
  - positive = x > 0
  - return where(positive, x, (exp(where(positive, 0, x)) - 1) * alpha)
