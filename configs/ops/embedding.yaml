# The input holds the rows' numbers. The row `padding_idx` gets no gradient.
layer: true
arguments:
  num_embeddings: {type: integer, least: 1, most: 16777216}
  embedding_dim: {type: integer, least: 1, most: 16777216}
  padding_idx: {type: integer, least: 0}
variables:
  weight: {shape: '[num_embeddings, embedding_dim]', spread: root(3)}
rank: 1
steps:
  - if given(padding_idx):
      - is_padding = by_channel([i == padding_idx for i in range(shape(weight)[0])], trailing=1)
      - weight = where(is_padding, detach(weight), weight)
  - return gather(weight, x, dim=0)
