variables: {weights: }
implied:
  hidden_size: shape(weights[1])[1]
rank: 2
plain: rank(x) == 2
steps:
  - return recurrent_layers(x, weights, kind='lstm',
      num_layers=num_layers, bidirectional=bidirectional, return_sequences=return_sequences)
