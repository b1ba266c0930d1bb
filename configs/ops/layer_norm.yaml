variables: {weight: , bias: }
rank: 1
steps:
  - return affine(standardize(x, dims=[-1], eps=eps), weight, bias, dim=-1)
