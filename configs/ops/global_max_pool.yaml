plain: false
steps:
  - return reshape(amax(x, dims=range(1, rank(x))), shape=shape(x)[:1])
