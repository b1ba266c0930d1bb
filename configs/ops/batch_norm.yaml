# The channels are `dim`. The statistics are over all other dimensions, and the batch.
arguments:
  dim: {type: integer}
variables: {weight: , bias: , running_mean: , running_var: }
plain: not dim
steps:
  - if dim:
      - others = range(dim + 1, rank(x))
      - moved = permute(x, order=[dim] + range(dim) + others)
      - moved = batch_norm(moved, weight, bias, running_mean, running_var, eps=eps, momentum=momentum)
      - return permute(moved, order=range(1, dim + 1) + [0] + others)
  - positions = range(1, rank(x))
  - centred = x - batch_mean(mean(x, dims=positions), running_mean, momentum=momentum)
  - squares = mean(centred * centred, dims=positions)
  - spread = batch_mean(squares, running_var, momentum=momentum, unbiased_for=size(shape(x)[1:]))
  - return affine(centred * (1 / sqrt(spread + eps)), weight, bias, dim=0)
