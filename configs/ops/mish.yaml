layer: true
rank: 0
steps:
  - return x * tanh(softplus(x))
