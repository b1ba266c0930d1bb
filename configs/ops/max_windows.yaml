# The maximum of each window along one dimension. The first of equals gets the gradient.
arguments:
  dim: {type: integer}
  size: {type: integer, least: 1}
  step: {type: integer, least: 1}
  dilation: {type: integer, least: 1, default: 1}
plain: false
steps:
  - count = (shape(x)[dim] - (size - 1) * dilation - 1) // step + 1
  - require(count > 0, 'a window of', size, 'is longer than dim', dim, 'of', shape(x))
  - best = slice(x, dim=dim, length=count, step=step)
  - for tap in range(1, size):
      - next = slice(x, dim=dim, start=tap * dilation, length=count, step=step)
      - best = where(next > best, next, best)
  - return best
