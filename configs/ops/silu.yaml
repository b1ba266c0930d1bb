rank: 0
steps:
  - return x * sigmoid(x)
