# The lowest `bins` of the last dimension's Fourier transform, over the root of its length: the
# cosines' parts and then the sines'. The basis is a variable, so that no step computes it.
layer: true
arguments:
  bins: {type: integer, least: 1}
  hann: {type: switch, default: false}
variables:
  basis: {shape: '[shape(x)[-1], 2 * min(bins, shape(x)[-1] // 2 + 1)]', spread: 0.1, fitted: true}
rank: 1
steps:
  - return reshape(matmul(reshape(x, shape=[-1, shape(x)[-1]]), basis), shape=shape(x)[:-1] + [-1])
