layer: true
inputs: [a, b]
rank: 0
steps:
  # Equal operands share the gradient.
  - return where(a < b, b, where(a > b, a, (a + b) * 0.5))
