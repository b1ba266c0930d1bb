rank: 0
steps:
  - return x * hardsigmoid(x)
