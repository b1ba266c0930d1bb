rank: 0
steps:
  # The exponential is of a number that is never positive, so neither it nor its gradient overflows.
  - negative = x < 0
  - small = exp(where(negative, x, -x))
  - return where(negative, small, 1) / (small + 1)
