layer: true
arguments:
  dim: {type: integer, default: -1}
steps:
  - shifted = x - detach(amax(x, dims=[dim]))
  - return shifted - log(sum(exp(shifted), dims=[dim]))
