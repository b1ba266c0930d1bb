plain: false
steps:
  - return permute(x, order=[1, 0])
