# Gorishniy, Rubachev and Babenko's encoding of numbers: how far each input is through each of its
# bins, from -0.5 to 0.5. It adds a last dimension.
layer: true
arguments:
  bins: {type: integer, least: 1, most: 1024, default: 16}
variables:
  edge: {shape: 'shape(x) + [bins]', spread: 1, fitted: true}
  factor: {shape: 'shape(x) + [bins]', centre: 1, fitted: true}
steps:
  - return relu6((reshape(x, shape=shape(x) + [1]) - edge) * (6 * factor)) * (1 / 6) - 0.5
