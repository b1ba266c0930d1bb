plain: false
steps:
  - return reshape(x, shape=[-1])
