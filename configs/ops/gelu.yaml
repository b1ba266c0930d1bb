rank: 0
steps:
  - return x * (erf(x * root(0.5)) * 0.5 + 0.5)
