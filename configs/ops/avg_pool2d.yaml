rank: 3
plain: rank(x) == 3
steps:
  - for i in [-1, -2]:
      - x = constant_pad(x, dim=i, before=padding[i], after=padding[i])
      - windows = unfold(x, dim=i, size=kernel_size[i], step=(stride or kernel_size)[i])
      - x = reshape(mean(windows, dims=[-1]), shape=shape(windows)[:-1])
  - return x
