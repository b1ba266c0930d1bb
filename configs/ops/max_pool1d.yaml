rank: 2
plain: rank(x) == 2
steps:
  - x = constant_pad(x, before=padding[0], after=padding[0], value=-huge)
  - return max_windows(x, dim=-1, size=kernel_size[0], step=(stride or kernel_size)[0])
