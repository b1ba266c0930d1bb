# One direction of one layer, a step at a time, from [..., steps, inputs]. It gives each step's hidden
# state and, after those of an LSTM with `with_cells`, its cell state. The first states are 0 unless given.
inputs: [x, hidden, cell]
arguments:
  kind: {type: word, words: [lstm, gru, tanh, relu]}
  reverse: {type: switch, default: false}
  with_cells: {type: switch, default: false}
variables: {weight_ih: , weight_hh: , bias_ih: , bias_hh: }
plain: false
steps:
  - n = shape(weight_hh)[1]
  - steps = shape(x)[-2]
  - driven = linear(x, weight_ih, bias_ih)
  - state = shape(x)[:-2] + [1, n]
  - hidden = reshape(hidden, shape=state) if given(hidden) else constant(shape=state, values=0)
  - cell = reshape(cell, shape=state) if given(cell) else constant(shape=state, values=0)
  - states = []
  - for count in range(steps):
      - outer = slice(driven, dim=-2, start=steps - 1 - count if reverse else count, length=1)
      - inner = linear(hidden, weight_hh, bias_hh)
      - both = outer + inner
      - if kind == 'lstm':
          # Input, forget, cell and output.
          - gates = [slice(both, dim=-1, start=i * n, length=n) for i in range(4)]
          - cell = sigmoid(gates[1]) * cell + sigmoid(gates[0]) * tanh(gates[2])
          - hidden = sigmoid(gates[3]) * tanh(cell)
      - if kind == 'gru':
          # Reset and update.
          - gates = [sigmoid(slice(both, dim=-1, start=i * n, length=n)) for i in range(2)]
          - fresh = tanh(slice(outer, dim=-1, start=2 * n) + gates[0] * slice(inner, dim=-1, start=2 * n))
          - hidden = fresh + gates[1] * (hidden - fresh)
      - if kind == 'tanh' or kind == 'relu':
          - hidden = tanh(both) if kind == 'tanh' else relu(both)
      - states += [concat(hidden, cell, dim=-1) if with_cells else hidden]
  - return concat([states[steps - 1 - i] for i in range(steps)] if reverse else states, dim=-2)
