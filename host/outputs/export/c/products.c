/* Convolutions and linear layers in integers. The inputs of four neighbouring outputs are collected
 * into a tile, which every row of weights then multiplies, so each weight is read once for four
 * products. The layers keep their channels first, and so does the tile: [depth][4]. */

/* A row of weights is `pitch` long, and is zeros after `depth` or before. A bias has the input's
 * zero taken off. `put` stores one output, and `unpack` is null for 8 bits. The kernels' work area
 * has the tile, and from `spare` on a row of weights or a tile of outputs. */
typedef struct th_product {
  const int_least8_t* weights;
  const int32_t *bias, *multipliers;
  const int_least8_t* shifts;
  const float* scales;
  void (*put)(const struct th_product* layer, int32_t out, int32_t sum, void* y, int32_t index);
  const int_least8_t* (*unpack)(const struct th_product* layer, int32_t out, th_byte* work);
  int32_t outputs, depth, pitch, bits, spare;
  th_grid grid;
} th_product;

static void th_put_shifted(const th_product* layer, int32_t out, int32_t sum, void* y,
                           int32_t index) {
  const int32_t shift = layer->shifts[out];
  th_narrow(sum, shift);
  ((th_byte*)y)[index] = (th_byte)sum;
}

static void th_put_multiplied(const th_product* layer, int32_t out, int32_t sum, void* y,
                              int32_t index) {
  const int64_t value = (int64_t)sum * layer->multipliers[out];
  const int32_t shift = layer->shifts[out] - 32;
  if (shift >= 2) {
    /* The low word only tells a half from what is more. */
    sum = (int32_t)(value >> 32) | ((uint32_t)value != 0);
    sum = (sum + ((int32_t)1 << (shift - 1)) - 1 + ((sum >> shift) & 1)) >> shift;
    sum = sum < layer->grid.low ? layer->grid.low : sum > layer->grid.high ? layer->grid.high : sum;
    ((th_byte*)y)[index] = (th_byte)(sum + layer->grid.zero);
  } else {
    ((th_byte*)y)[index] = th_stored(&layer->grid, th_shifted(value, shift + 32));
  }
}

static void th_put_float(const th_product* layer, int32_t out, int32_t sum, void* y,
                         int32_t index) {
  ((float*)y)[index] = (float)sum * layer->scales[out];
}

/* A packed row has its first weights in the high bits of its bytes, and the next ones below those.
 * Each is unpacked into the high bits of a byte, and the layer's scales allow for that. */
static const int_least8_t* th_unpack(const th_product* layer, int32_t out, th_byte* work) {
  const int32_t bits = layer->bits, count = layer->pitch * bits / 8;
  const unsigned mask = 255 & 255u << (8 - bits);
  const int_least8_t* packed = layer->weights + out * count;
  int_least8_t* const row = (int_least8_t*)work + layer->spare;
  for (int32_t shift = 0, at = 0; shift < 8; shift += bits, at += count) {
    for (int32_t i = 0; i < count; ++i)
      row[at + i] = (int_least8_t)((int)(((unsigned)packed[i] << shift & mask) ^ 128) - 128);
  }
  return row;
}

/* Where the outputs of a tile go: `count` places from the index `first`, in the layer's channels
 * from `channel`. With `keeps_most`, a byte that is greater stays. */
typedef struct th_places {
  void* y;
  int32_t first, count, channel, place_stride, channel_stride, keeps_most;
} th_places;

static void th_put_at(const th_product* layer, const th_places* to, int32_t out, int32_t sum,
                      int32_t index) {
  th_byte* const y = (th_byte*)to->y;
  const th_byte before = to->keeps_most ? y[index] : 0;
  layer->put(layer, out, sum, y, index);
  if (to->keeps_most && before > y[index]) y[index] = before;
}

/* Rows of weights times one tile, for the biases up to `end`. Each row gives four bytes at y, or
 * without shifts four sums, and y then moves by `stride` bytes. Assembly reads it in this order. */
typedef struct th_rows {
  const int_least8_t *weights, *shifts;
  void* y;
  int32_t stride;
  const int32_t* end;
  const th_byte* tile;
  int32_t depth;
  const int32_t* bias;
  int32_t pitch;
} th_rows;

/* Returns the tile in the form that th_multiply reads, which may take all of `work`. */
static const th_byte* th_arrange(th_byte* tile, int32_t depth, th_byte* work) {
  (void)depth;
  (void)work;
  return tile;
}

static void th_multiply(const th_rows* job) {
  const th_byte* const end = job->tile + 4 * job->depth;
  th_byte* y = (th_byte*)job->y;
  for (int32_t out = 0; job->bias + out != job->end; ++out, y += job->stride) {
    const int_least8_t* weights = job->weights + out * job->pitch;
    const th_byte* x = job->tile;
    int32_t a = job->bias[out], b = a, c = a, d = a;
#define TH_STEP(k)                                     \
  weight = weights[k];                                 \
  a += weight * ((int32_t)x[4 * (k)] - TH_CENTRE);     \
  b += weight * ((int32_t)x[4 * (k) + 1] - TH_CENTRE); \
  c += weight * ((int32_t)x[4 * (k) + 2] - TH_CENTRE); \
  d += weight * ((int32_t)x[4 * (k) + 3] - TH_CENTRE)
    do {
      int32_t weight;
      TH_STEP(0);
      TH_STEP(1);
      TH_STEP(2);
      TH_STEP(3);
      weights += 4;
    } while ((x += 16) != end);
    if (job->shifts) {
      const int32_t shift = job->shifts[out];
      th_narrow(a, shift), th_narrow(b, shift), th_narrow(c, shift), th_narrow(d, shift);
      y[0] = (th_byte)a, y[1] = (th_byte)b, y[2] = (th_byte)c, y[3] = (th_byte)d;
    } else {
      int32_t* const sums = (int32_t*)job->y;
      sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
    }
  }
}

/* For weights of 8 bits, and outputs that a shift alone rounds. */
static void th_emit_shifted(const th_product* layer, th_byte* tile, th_byte* work,
                            const th_places* to) {
  const int is_direct = to->count == 4 && to->place_stride == 1 && !to->keeps_most;
  th_byte* const y = (th_byte*)to->y + to->first;
  th_rows job;
  job.weights = layer->weights + to->channel * layer->pitch;
  job.shifts = layer->shifts + to->channel;
  job.y = is_direct ? y : work + layer->spare;
  job.stride = is_direct ? to->channel_stride : 4;
  job.bias = layer->bias + to->channel;
  job.end = job.bias + layer->outputs;
  job.depth = layer->depth;
  job.pitch = layer->pitch;
  job.tile = th_arrange(tile, layer->depth, work);
  th_multiply(&job);
  for (int32_t place = 0; !is_direct && place < to->count; ++place) {
    const th_byte *from = work + layer->spare + place, *const end = from + 4 * layer->outputs;
    const int32_t stride = to->channel_stride;
    int32_t at = place * to->place_stride;
    if (to->keeps_most) {
      for (; from != end; from += 4, at += stride) y[at] = *from > y[at] ? *from : y[at];
    } else {
      for (; from != end; from += 4, at += stride) y[at] = *from;
    }
  }
}

/* For any layer, a row at a time. */
static void th_emit_sums(const th_product* layer, th_byte* tile, th_byte* work,
                         const th_places* to) {
  int32_t sums[4];
  th_rows job;
  job.shifts = 0;
  job.y = sums;
  job.stride = 0;
  job.depth = layer->depth;
  job.pitch = layer->pitch;
  job.tile = th_arrange(tile, layer->depth, work);
  for (int32_t i = 0, out = to->channel; i < layer->outputs; ++i, ++out) {
    job.weights =
        layer->unpack ? layer->unpack(layer, out, work) : layer->weights + out * layer->pitch;
    job.bias = layer->bias + out;
    job.end = job.bias + 1;
    th_multiply(&job);
    for (int32_t place = 0; place < to->count; ++place)
      th_put_at(layer, to, out, sums[place],
                to->first + i * to->channel_stride + place * to->place_stride);
  }
}

/* Returns one output's inputs in the form that th_dot_levels reads, which may be in `work`. */
static const th_byte* th_column(const th_byte* x, int32_t pitch, th_byte* work) {
  (void)pitch;
  (void)work;
  return x;
}

static int32_t th_dot_levels(const int_least8_t* weights, const th_byte* column, int32_t depth,
                             int32_t sum) {
  const th_byte* const end = column + depth;
  do {
    sum += weights[0] * ((int32_t)column[0] - TH_CENTRE);
    sum += weights[1] * ((int32_t)column[1] - TH_CENTRE);
    sum += weights[2] * ((int32_t)column[2] - TH_CENTRE);
    sum += weights[3] * ((int32_t)column[3] - TH_CENTRE);
    weights += 4;
    column += 4;
  } while (column != end);
  return sum;
}

/* The sum of one output, from what th_column gave. */
#define th_sum_of_row(layer, out, column, work)                              \
  th_dot_levels((layer)->unpack ? (layer)->unpack(layer, out, work)          \
                                : (layer)->weights + (out) * (layer)->pitch, \
                column, (layer)->depth, (layer)->bias[out])

/* For a tile of one place, which takes a quarter of the memory. */
static void th_emit_single(const th_product* layer, th_byte* tile, th_byte* work,
                           const th_places* to) {
  const th_byte* const column = th_column(tile, layer->pitch, work);
  for (int32_t i = 0, out = to->channel; i < layer->outputs; ++i, ++out)
    th_put_at(layer, to, out, th_sum_of_row(layer, out, column, work),
              to->first + i * to->channel_stride);
}

static void th_dense_levels(const th_product* layer, const th_byte* x, th_byte* work, void* y) {
  const th_byte* const column = th_column(x, layer->pitch, work);
  for (int32_t out = 0; out < layer->outputs; ++out)
    layer->put(layer, out, th_sum_of_row(layer, out, column, work), y, out);
}

/* One direction of a convolution, and of any max pool after it. A window starts from `first` to
 * `last`, and from 0 to `inner` it has no padding. The first of an output's `pool` windows starts
 * `step` after that of the output before, from `start`, and the others follow `pool_step` apart. */
typedef struct th_axis {
  int32_t size, outputs, kernel, dilation, first, last, inner, start, step, pool, pool_step;
} th_axis;

/* `offsets` are those of a window's inputs from its first. A tile has `width` places, and is
 * collected at `stage` in the work area. `channels` are those of one group. */
typedef struct th_convolution {
  th_axis down, across;
  const th_offset* offsets;
  void (*emit)(const th_product* layer, th_byte* tile, th_byte* work, const th_places* to);
  int32_t width, stage, channels, groups, zero, place_stride, channel_stride;
} th_convolution;

static void th_collect(const th_offset* offsets, int32_t depth, const th_byte* const at[4],
                       th_byte* tile) {
  const th_byte *const a = at[0], *const b = at[1], *const c = at[2], *const d = at[3];
  const th_offset* const end = offsets + depth;
  do {
    const th_offset offset = *offsets++;
    tile[0] = a[offset], tile[1] = b[offset], tile[2] = c[offset], tile[3] = d[offset];
    tile += 4;
  } while (offsets != end);
}

/* A window is collected whole, for which the arena has margins. This then puts in its padding. */
static void th_fill_padding(const th_convolution* c, int32_t top, int32_t left, th_byte* tile) {
  const int32_t width = c->width, stride = c->down.kernel * c->across.kernel * width,
                end = stride * c->channels, dilation = c->across.dilation;
  const th_byte zero = (th_byte)c->zero;
  for (int32_t i = c->down.kernel; i > 0; --i, top += c->down.dilation) {
    const uint32_t size = (uint32_t)top < (uint32_t)c->down.size ? (uint32_t)c->across.size : 0;
    for (int32_t j = c->across.kernel, at = left; j > 0; --j, at += dilation, tile += width) {
      if ((uint32_t)at < size) continue;
      for (int32_t k = 0; k < end; k += stride) tile[k] = zero;
    }
  }
}

/* Where the next output's window starts, and how many outputs its row still has. */
typedef struct th_cursor {
  int32_t top, left, rest, row_start;
} th_cursor;

/* The slow way, for a tile that meets the padding or the end of a row. */
static void th_collect_edge(const th_convolution* c, th_cursor* next, int32_t count, int32_t depth,
                            const th_byte* x, th_byte* tile) {
  const th_axis *const down = &c->down, *const across = &c->across;
  const th_byte* at[4];
  int32_t tops[4], lefts[4];
  for (int32_t i = 0; i < count; ++i) {
    /* A pool's own padding repeats the window beside it, which changes no maximum. */
    const int32_t top = next->top < down->first ? down->first : next->top,
                  left = next->left < across->first ? across->first : next->left;
    tops[i] = top > down->last ? down->last : top;
    lefts[i] = left > across->last ? across->last : left;
    at[i] = x + (tops[i] * across->size + lefts[i]);
    next->left += across->step;
    if (--next->rest > 0) continue;
    next->top += down->step;
    next->left = next->row_start;
    next->rest = across->outputs;
  }
  if (c->width == 1) {
    for (int32_t k = 0; k < depth; ++k) tile[k] = at[0][c->offsets[k]];
  } else {
    for (int32_t i = count; i < 4; ++i) at[i] = at[i - 1] + 1;
    th_collect(c->offsets, depth, at, tile);
  }
  for (int32_t i = 0; i < count; ++i) {
    if (tops[i] < 0 || tops[i] > down->inner || lefts[i] < 0 || lefts[i] > across->inner)
      th_fill_padding(c, tops[i], lefts[i], tile + i);
  }
}

/* All places of one group, for one of the pool's windows. */
static void th_sweep(const th_convolution* c, const th_product* layer, th_cursor next,
                     const th_byte* x, th_byte* work, th_places* to) {
  const int32_t step = c->across.step, width = c->width;
  th_byte* const tile = work + c->stage;
  for (int32_t rest = c->down.outputs * c->across.outputs; rest > 0; rest -= width) {
    to->count = rest < width ? rest : width;
    if (width == 4 && next.rest >= 4 && next.top >= 0 && next.top <= c->down.inner &&
        next.left >= 0 && next.left + 3 * step <= c->across.inner) {
      const th_byte* at[4];
      at[0] = x + (next.top * c->across.size + next.left);
      at[1] = at[0] + step, at[2] = at[1] + step, at[3] = at[2] + step;
      th_collect(c->offsets, layer->depth, at, tile);
      next.left += 4 * step;
      if ((next.rest -= 4) == 0)
        next.top += c->down.step, next.left = next.row_start, next.rest = c->across.outputs;
    } else {
      th_collect_edge(c, &next, to->count, layer->depth, x, tile);
    }
    c->emit(layer, tile, work, to);
    to->first += width * c->place_stride;
  }
}

static void th_convolve_levels(const th_convolution* c, const th_product* layer, const th_byte* x,
                               th_byte* work, void* y) {
  th_places to;
  th_cursor next;
  to.y = y;
  to.place_stride = c->place_stride;
  to.channel_stride = c->channel_stride;
  next.rest = c->across.outputs;
  for (int32_t group = 0; group < c->groups; ++group) {
    to.channel = group * layer->outputs;
    for (int32_t i = 0; i < c->down.pool; ++i) {
      for (int32_t j = 0; j < c->across.pool; ++j) {
        to.first = to.channel * c->channel_stride;
        to.keeps_most = i + j > 0;
        next.top = c->down.start + i * c->down.pool_step;
        next.left = next.row_start = c->across.start + j * c->across.pool_step;
        th_sweep(c, layer, next, x + group * c->channels * c->down.size * c->across.size, work,
                 &to);
      }
    }
  }
}

/* A depthwise convolution copies each channel into a plane that has the padding around it. */
static void th_copy_plane(int32_t height, int32_t width, int32_t pitch, const th_byte* x,
                          th_byte* plane) {
  do {
    const th_byte* const end = x + width;
    do *plane++ = *x++;
    while (x != end);
    plane += pitch - width;
  } while (--height > 0);
}
