layer: true
arguments:
  dim: {type: integer, default: -1}
steps:
  - weights = exp(x - detach(amax(x, dims=[dim])))
  - return weights / sum(weights, dims=[dim])
