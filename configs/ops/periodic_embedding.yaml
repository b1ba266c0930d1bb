# RealMLP's embedding of numbers: waves of each input, mixed into a few. It adds a last dimension.
layer: true
arguments:
  waves: {type: integer, least: 1, most: 1024, default: 16}
  embedding_dim: {type: integer, least: 1, most: 1024, default: 3}
  spread: {type: real, least: 0, default: 1}
variables:
  frequency: {shape: 'shape(x) + [1, waves]', spread: spread}
  phase: {shape: 'shape(x) + [1, waves]', spread: 3.14159}
  weight: {shape: 'shape(x) + [waves, embedding_dim]', spread: 1 / root(waves)}
plain: false
steps:
  - mixed = matmul(sin(reshape(x, shape=shape(x) + [1, 1]) * frequency + phase), weight)
  - return reshape(mixed, shape=shape(x) + [embedding_dim])
