# The mask is added to the scores.
layer: true
inputs: [query, key, value, mask]
arguments:
  scale: {type: real}
  causal: {type: switch, default: false}
  dropout: {type: real, least: 0, most: 1, default: 0}
implied:
  scale: 1 / root(shape(query)[-1])
rank: 2
steps:
  - scores = matmul(query, permute(key, order=range(rank(key) - 2) + [-1, -2])) * scale
  - if given(mask):
      - scores = scores + mask
  - if causal:
      - is_later = by_channel(range(shape(query)[-2]), trailing=1) < range(shape(key)[-2])
      - scores = where(is_later, -huge, scores)
  - return matmul(dropout(softmax(scores), p=dropout, stream=stream), value)
