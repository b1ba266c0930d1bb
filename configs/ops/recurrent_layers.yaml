# An lstm or a gru, from [..., channels, steps].
arguments:
  kind: {type: word, words: [lstm, gru]}
  num_layers: {type: integer}
  bidirectional: {type: switch}
  return_sequences: {type: switch}
variables: {weights: }
plain: false
steps:
  - directions = 1 + bidirectional
  - require(len(weights) == 4 * directions * num_layers, 'it needs 4 weights for each layer and direction')
  - swapped = range(rank(x) - 2) + [-1, -2]
  - x = permute(x, order=swapped)
  - for layer in range(num_layers):
      - own = weights[4 * directions * layer:]
      - parts = [recurrence(x, none, none, own[4 * i:4 * i + 4], kind=kind, reverse=i) for i in range(directions)]
      - x = concat(parts, dim=-1)
  - if return_sequences:
      - return permute(x, order=swapped)
  - ends = [slice(parts[i], dim=-2, start=i - 1, length=1) for i in range(directions)]
  - return reshape(concat(ends, dim=-1), shape=shape(x)[:-2] + [-1])
