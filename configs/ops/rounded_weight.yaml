# A quantized layer's weight. Its gradient passes everywhere, and a step of 0 rounds nothing.
inputs: [weight, step]
arguments:
  bits: {type: integer, least: 1, most: 16}
plain: false
steps:
  - highest = size([2] * (bits - 1)) - 1
  - step = by_channel(step, trailing=rank(weight) - 1)
  - rounds = step > 0
  - levels = clamp(round(weight * (1 / where(rounds, step, 1))), min=-highest, max=highest)
  - fixed = detach(weight)
  - return where(rounds, levels * step, fixed) + (weight - fixed)
