plain: false
steps:
  - return reshape(mean(x, dims=range(1, rank(x))), shape=shape(x)[:1])
