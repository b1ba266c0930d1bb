/* The layers in floating point. ../c_library.hpp says how an export takes the paragraphs of these
 * files. An int may have 16 bits, and a char may too. */

typedef float th_element;

typedef uint_least8_t th_byte;

static int32_t th_bits(float value) {
  union {
    float real;
    int32_t bits;
  } both;
  both.real = value;
  return both.bits;
}

static float th_float_of(int32_t bits) {
  union {
    int32_t bits;
    float real;
  } both;
  both.bits = bits;
  return both.real;
}

/* A 1D layer has a height of 1. */
typedef struct th_window {
  int32_t channels, height, width;
  int32_t out_channels, out_height, out_width;
  int32_t kernel_y, kernel_x, stride_y, stride_x, padding_y, padding_x, dilation_y, dilation_x;
  int32_t groups;
} th_window;

/* The taps from first to before end are within the input, where tap 0 is at start. */
typedef struct th_taps {
  int32_t start, first, end;
} th_taps;

static th_taps th_taps_at(int32_t start, int32_t kernel, int32_t dilation, int32_t size) {
  th_taps taps;
  taps.start = start;
  taps.first = 0;
  taps.end = kernel;
  while (taps.first < taps.end && start + taps.first * dilation < 0) ++taps.first;
  while (taps.first < taps.end && start + (taps.end - 1) * dilation >= size) --taps.end;
  return taps;
}

/* `count` inputs, and the steps between them and between their weights. */
typedef struct th_run {
  int32_t count, x_step, weight_step;
} th_run;

/* A window's products with `count` outputs, 1 or 4, whose weights are `row` apart. The window has
 * three directions, of which the last is the longest. */
static void th_window_sums(const th_run runs[3], int32_t count, int32_t row, const float* weights,
                           const float* x, float sums[4]) {
  const int32_t x_step = runs[2].x_step, weight_step = runs[2].weight_step;
  float a = 0, b = 0, c = 0, d = 0;
  for (int32_t i = 0; i < runs[0].count; ++i) {
    for (int32_t j = 0; j < runs[1].count; ++j) {
      const float *from = x + (i * runs[0].x_step + j * runs[1].x_step),
                  *w = weights + (i * runs[0].weight_step + j * runs[1].weight_step);
      int32_t rest = runs[2].count;
      if (count == 4) {
        for (; rest > 0; --rest, from += x_step, w += weight_step)
          a += *from * w[0], b += *from * w[row], c += *from * w[2 * row], d += *from * w[3 * row];
      } else {
        for (; rest > 0; --rest, from += x_step, w += weight_step) a += *from * *w;
      }
    }
  }
  sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

static void th_convolve(const th_window* w, const float* weights, const float* bias, const float* x,
                        float* y) {
  const int32_t inputs = w->channels / w->groups, outputs = w->out_channels / w->groups,
                places = w->out_height * w->out_width, plane = w->height * w->width,
                taps = w->kernel_y * w->kernel_x, is_deep = inputs >= w->kernel_x;
  for (int32_t place = 0; place < places; ++place) {
    const th_taps down = th_taps_at(place / w->out_width * w->stride_y - w->padding_y, w->kernel_y,
                                    w->dilation_y, w->height),
                  across = th_taps_at(place % w->out_width * w->stride_x - w->padding_x,
                                      w->kernel_x, w->dilation_x, w->width);
    const int is_empty = down.first == down.end || across.first == across.end;
    const int32_t top = down.start + down.first * w->dilation_y,
                  corner =
                      is_empty ? 0 : top * w->width + across.start + across.first * w->dilation_x,
                  first_tap = is_empty ? 0 : down.first * w->kernel_x + across.first;
    const th_run rows = {down.end - down.first, w->dilation_y * w->width, w->kernel_x},
                 columns = {across.end - across.first, w->dilation_x, 1},
                 channels = {inputs, plane, taps};
    th_run runs[3];
    runs[0] = rows, runs[2 - is_deep] = columns, runs[1 + is_deep] = channels;
    for (int32_t group = 0, out = 0; group < w->groups; ++group) {
      for (const int32_t end = out + outputs; out < end;) {
        const int32_t count = outputs >= 4 && end - out >= 4 ? 4 : 1;
        float sums[4];
        th_window_sums(runs, count, inputs * taps, weights + out * inputs * taps + first_tap,
                       x + group * inputs * plane + corner, sums);
        for (int32_t i = 0; i < count; ++i, ++out)
          y[out * places + place] = bias ? sums[i] + bias[out] : sums[i];
      }
    }
  }
}

static float th_dot(const float* a, const float* b, int32_t count, int32_t b_stride) {
  float sum = 0;
  for (int32_t i = 0; i < count; ++i) sum += a[i] * b[i * b_stride];
  return sum;
}

static void th_linear(int32_t rows, int32_t inputs, int32_t outputs, const float* weights,
                      const float* bias, const float* x, float* y) {
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t out = 0; out < outputs; ++out)
      *y++ = th_dot(weights + out * inputs, x + row * inputs, inputs, 1) + (bias ? bias[out] : 0);
  }
}

/* The part of a pool's window that lies within a channel: `rows` of `width` from `first`. */
typedef struct th_patch {
  int32_t first, rows, width;
} th_patch;

static th_patch th_patch_at(const th_window* w, int32_t row, int32_t column) {
  const int32_t top = row * w->stride_y - w->padding_y, left = column * w->stride_x - w->padding_x,
                bottom = top + w->kernel_y, right = left + w->kernel_x;
  th_patch patch;
  patch.first = (top > 0 ? top : 0) * w->width + (left > 0 ? left : 0);
  patch.rows = (bottom < w->height ? bottom : w->height) - (top > 0 ? top : 0);
  patch.width = (right < w->width ? right : w->width) - (left > 0 ? left : 0);
  return patch;
}

static void th_max_pool(const th_window* w, const th_element* x, th_element* y) {
  const int32_t places = w->out_height * w->out_width, channels = w->channels, pitch = w->width,
                plane = w->height * pitch;
  for (int32_t row = 0; row < w->out_height; ++row) {
    for (int32_t column = 0; column < w->out_width; ++column, ++y) {
      const th_patch patch = th_patch_at(w, row, column);
      for (int32_t channel = 0; channel < channels; ++channel) {
        const th_element* const corner = x + channel * plane + patch.first;
        th_element most = *corner;
        for (int32_t i = 0; i < patch.rows; ++i) {
          for (const th_element *at = corner + i * pitch, *end = at + patch.width; at != end; ++at)
            most = *at > most ? *at : most;
        }
        y[channel * places] = most;
      }
    }
  }
}

static void th_average_pool(const th_window* w, const float* x, float* y) {
  const int32_t places = w->out_height * w->out_width, plane = w->height * w->width;
  for (int32_t row = 0; row < w->out_height; ++row) {
    for (int32_t column = 0; column < w->out_width; ++column, ++y) {
      const th_patch patch = th_patch_at(w, row, column);
      for (int32_t channel = 0; channel < w->channels; ++channel) {
        const float* const corner = x + channel * plane + patch.first;
        float sum = 0;
        for (int32_t i = 0; i < patch.rows; ++i) {
          for (int32_t j = 0; j < patch.width; ++j) sum += corner[i * w->width + j];
        }
        y[channel * places] = sum / (float)(w->kernel_y * w->kernel_x);
      }
    }
  }
}

static void th_repeat(const th_window* w, const th_element* x, th_element* y) {
  for (int32_t row = 0; row < w->channels * w->out_height; ++row) {
    const int32_t from =
        row / w->out_height * w->height + row % w->out_height * w->height / w->out_height;
    for (int32_t i = 0; i < w->out_width; ++i)
      *y++ = x[from * w->width + i * w->width / w->out_width];
  }
}

static float th_source(int32_t place, int32_t size, int32_t out_size) {
  const float source = ((float)place + 0.5f) * (float)size / (float)out_size - 0.5f;
  return source < 0 ? 0 : source;
}

static float th_between(const float* row, float place, int32_t size) {
  const int32_t first = (int32_t)place;
  return first + 1 < size ? row[first] + (place - (float)first) * (row[first + 1] - row[first])
                          : row[first];
}

static void th_interpolate(const th_window* w, const float* x, float* y) {
  for (int32_t row = 0; row < w->channels * w->out_height; ++row) {
    const float down = th_source(row % w->out_height, w->height, w->out_height);
    const float* above = x + (row / w->out_height * w->height + (int32_t)down) * w->width;
    const float* below = (int32_t)down + 1 < w->height ? above + w->width : above;
    for (int32_t i = 0; i < w->out_width; ++i) {
      const float across = th_source(i, w->width, w->out_width),
                  top = th_between(above, across, w->width);
      *y++ = top + (down - (float)(int32_t)down) * (th_between(below, across, w->width) - top);
    }
  }
}

static void th_pad(int32_t rows, int32_t width, int32_t before, int32_t after, int replicates,
                   th_element fill, const th_element* x, th_element* y) {
  for (int32_t row = 0; row < rows; ++row, x += width) {
    for (int32_t i = 0; i < before; ++i) *y++ = replicates ? x[0] : fill;
    for (int32_t i = 0; i < width; ++i) *y++ = x[i];
    for (int32_t i = 0; i < after; ++i) *y++ = replicates ? x[width - 1] : fill;
  }
}

static void th_transpose(int32_t rows, int32_t columns, const th_element* x, th_element* y) {
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t column = 0; column < columns; ++column) y[column * rows + row] = *x++;
  }
}

static void th_copy_rows(int32_t rows, int32_t width, int32_t out_width, const float* x, float* y) {
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t i = 0; i < width; ++i) y[row * out_width + i] = *x++;
  }
}

static void th_scale_channels(int32_t channels, int32_t length, const float* factors,
                              const float* shifts, const float* x, float* y) {
  for (int32_t channel = 0; channel < channels; ++channel) {
    for (int32_t i = 0; i < length; ++i) *y++ = *x++ * factors[channel] + shifts[channel];
  }
}

static void th_layer_norm(int32_t rows, int32_t width, float eps, const float* weights,
                          const float* bias, const float* x, float* y) {
  for (int32_t row = 0; row < rows; ++row, x += width) {
    float mean = 0, variance = 0, factor;
    for (int32_t i = 0; i < width; ++i) mean += x[i] / (float)width;
    for (int32_t i = 0; i < width; ++i) variance += (x[i] - mean) * (x[i] - mean) / (float)width;
    factor = 1 / sqrtf(variance + eps);
    for (int32_t i = 0; i < width; ++i) *y++ = (x[i] - mean) * factor * weights[i] + bias[i];
  }
}

static float th_sigmoid(float x) {
  return 1 / (1 + expf(-x));
}

static float th_clamp(float x, float low, float high) {
  return x < low ? low : x > high ? high : x;
}

/* Adds `share` times the softmax of x to y. */
static void th_add_softmax(int32_t count, float share, const float* x, float* y) {
  float most = x[0], sum = 0;
  for (int32_t i = 1; i < count; ++i) most = x[i] > most ? x[i] : most;
  for (int32_t i = 0; i < count; ++i) sum += expf(x[i] - most);
  for (int32_t i = 0; i < count; ++i) y[i] += share * expf(x[i] - most) / sum;
}

/* A row of x is a position's queries, keys and values. `work` holds twice the positions. */
static void th_attend(int32_t positions, int32_t heads, int32_t width, int is_causal, float* work,
                      const float* x, float* y) {
  const int32_t row = 3 * heads * width;
  float* shares = work + positions;
  for (int32_t position = 0; position < positions; ++position) {
    const int32_t seen = is_causal ? position + 1 : positions;
    for (int32_t head = 0; head < heads; ++head) {
      for (int32_t i = 0; i < seen; ++i) {
        work[i] = th_dot(x + position * row + head * width, x + i * row + (heads + head) * width,
                         width, 1) /
                  sqrtf((float)width);
        shares[i] = 0;
      }
      th_add_softmax(seen, 1, work, shares);
      for (int32_t i = 0; i < width; ++i)
        *y++ = th_dot(shares, x + (2 * heads + head) * width + i, seen, row);
    }
  }
}

/* One direction of one layer of an LSTM, which has 4 gates, or of a GRU, which has 3. */
typedef struct th_cell {
  int32_t gates, inputs, hidden, steps, is_reversed, keeps_sequence;
  const float *input_weights, *hidden_weights, *input_bias, *hidden_bias;
} th_cell;

/* x and a sequence in y are [feature][step]. `work` holds three times the hidden size. */
static void th_recur(const th_cell* cell, float* work, const float* x, float* y) {
  const int32_t size = cell->hidden;
  float *state = work, *next = work + size, *memory = work + 2 * size;
  for (int32_t i = 0; i < size; ++i) state[i] = memory[i] = 0;
  for (int32_t count = 0; count < cell->steps; ++count) {
    const int32_t step = cell->is_reversed ? cell->steps - 1 - count : count;
    for (int32_t i = 0; i < size; ++i) {
      float outer[4] = {0}, inner[4] = {0};
      for (int32_t gate = 0, row = i; gate < cell->gates; ++gate, row += size) {
        outer[gate] =
            th_dot(cell->input_weights + row * cell->inputs, x + step, cell->inputs, cell->steps) +
            cell->input_bias[row];
        inner[gate] =
            th_dot(cell->hidden_weights + row * size, state, size, 1) + cell->hidden_bias[row];
      }
      if (cell->gates == 4) {
        memory[i] = th_sigmoid(outer[1] + inner[1]) * memory[i] +
                    th_sigmoid(outer[0] + inner[0]) * tanhf(outer[2] + inner[2]);
        next[i] = th_sigmoid(outer[3] + inner[3]) * tanhf(memory[i]);
      } else {
        const float fresh = tanhf(outer[2] + th_sigmoid(outer[0] + inner[0]) * inner[2]);
        next[i] = fresh + th_sigmoid(outer[1] + inner[1]) * (state[i] - fresh);
      }
    }
    for (int32_t i = 0; i < size; ++i)
      y[cell->keeps_sequence ? i * cell->steps + step : i] = state[i] = next[i];
  }
}
