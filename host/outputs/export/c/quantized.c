/* The layers in integers. A value is a power of two times its level, and a byte holds its level
 * plus a zero of 0 or 128. Halves round to even, as they do in training. */

typedef struct th_grid {
  int32_t zero, low, high;
} th_grid;

static th_byte th_stored(const th_grid* grid, int64_t level) {
  return (th_byte)(grid->zero + (level < grid->low    ? grid->low
                                 : level > grid->high ? grid->high
                                                      : level));
}

/* value / 2^shift */
static int64_t th_shifted(int64_t value, int32_t shift) {
  int64_t size = value < 0 ? -value : value;
  if (shift <= 0) return value * ((int64_t)1 << -shift);
  size = (size + ((int64_t)1 << (shift - 1)) - 1 + ((size >> shift) & 1)) >> shift;
  return value < 0 ? -size : size;
}

static int64_t th_divided(int64_t value, int64_t divisor) {
  const int64_t size = value < 0 ? -value : value;
  int64_t result = size / divisor;
  if (2 * (size - result * divisor) + (result & 1) > divisor) ++result;
  return value < 0 ? -result : result;
}

/* The byte nearest to a number of steps. */
static th_byte th_rounded(const th_grid* grid, float level) {
  return th_stored(grid, level > 256 ? 256 : level > -256 ? lrintf(level) : -256);
}

/* With `factors` and `shifts`, it applies a batch norm first. */
static void th_quantize(int32_t channels, int32_t length, const float* factors, const float* shifts,
                        float inverse_step, const th_grid* grid, const float* x, th_byte* y) {
  for (int32_t channel = 0; channel < channels; ++channel) {
    for (int32_t i = 0; i < length; ++i, ++x)
      *y++ =
          th_rounded(grid, (factors ? *x * factors[channel] + shifts[channel] : *x) * inverse_step);
  }
}

static void th_dequantize(int32_t count, float step, int32_t zero, const th_byte* x, float* y) {
  for (int32_t i = 0; i < count; ++i) y[i] = (float)((int32_t)x[i] - zero) * step;
}

/* Weights are packed from a byte's low bits up, each as its level plus 2^(bits - 1). An output is
 * its sum times its multiplier, or 1, over 2^shift; or, if there are scales, a float. */
typedef struct th_product {
  const th_byte* weights;
  const int32_t *bias, *multipliers;
  const int_least8_t* shifts;
  const float* scales;
  int32_t bits, input_zero;
  th_grid grid;
} th_product;

static int32_t th_sum_of_products(const th_product* layer, int32_t first, int32_t count,
                                  const th_byte* x, int32_t stride) {
  const int32_t bits = layer->bits, zero = layer->input_zero;
  int32_t sum = 0;
  if (bits == 8) {
    for (int32_t i = 0; i < count; ++i)
      sum += ((int32_t)layer->weights[first + i] - 128) * ((int32_t)x[i * stride] - zero);
    return sum;
  }
  for (int32_t i = 0, bit = first * bits; i < count; ++i, bit += bits) {
    const int32_t packed = (int32_t)(layer->weights[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1);
    sum += (packed - (1 << (bits - 1))) * ((int32_t)x[i * stride] - zero);
  }
  return sum;
}

static void th_put_sum(const th_product* layer, int32_t out, int32_t sum, void* y, int32_t index) {
  if (layer->bias) sum += layer->bias[out];
  if (layer->scales) {
    ((float*)y)[index] = (float)sum * layer->scales[out];
  } else {
    const int64_t value = layer->multipliers ? (int64_t)sum * layer->multipliers[out] : sum;
    ((th_byte*)y)[index] = th_stored(&layer->grid, th_shifted(value, layer->shifts[out]));
  }
}

static void th_convolve_levels(const th_window* w, const th_product* layer, const th_byte* x,
                               void* y) {
  const int32_t inputs = w->channels / w->groups, places = w->out_height * w->out_width;
  for (int32_t place = 0; place < places; ++place) {
    const th_taps down = th_down(w, place), across = th_across(w, place);
    const int32_t taps = across.end - across.first,
                  column = across.start + across.first * w->dilation_x;
    for (int32_t out = 0; out < w->out_channels; ++out) {
      const int32_t first = out / (w->out_channels / w->groups) * inputs;
      int32_t sum = 0;
      for (int32_t in = 0; in < inputs && taps > 0; ++in) {
        for (int32_t i = down.first; i < down.end; ++i) {
          const int32_t row = (first + in) * w->height + down.start + i * w->dilation_y;
          sum += th_sum_of_products(
              layer, ((out * inputs + in) * w->kernel_y + i) * w->kernel_x + across.first, taps,
              x + row * w->width + column, w->dilation_x);
        }
      }
      th_put_sum(layer, out, sum, y, out * places + place);
    }
  }
}

static void th_linear_levels(int32_t rows, int32_t inputs, int32_t outputs, const th_product* layer,
                             const th_byte* x, void* y) {
  for (int32_t row = 0; row < rows; ++row) {
    for (int32_t out = 0; out < outputs; ++out)
      th_put_sum(layer, out, th_sum_of_products(layer, out * inputs, inputs, x + row * inputs, 1),
                 y, row * outputs + out);
  }
}

static void th_average_levels(const th_window* w, int32_t zero, int64_t factor, int64_t divisor,
                              const th_grid* grid, const th_byte* x, th_byte* y) {
  for (int32_t channel = 0; channel < w->channels; ++channel, x += w->height * w->width) {
    for (int32_t place = 0; place < w->out_height * w->out_width; ++place) {
      const th_taps down = th_down(w, place), across = th_across(w, place);
      int32_t sum = 0;
      for (int32_t i = down.first; i < down.end; ++i) {
        for (int32_t j = across.first; j < across.end; ++j)
          sum += (int32_t)x[(down.start + i) * w->width + across.start + j] - zero;
      }
      *y++ = th_stored(grid, th_divided(sum * factor, divisor));
    }
  }
}

static void th_add_levels(int32_t count, const th_byte* a, int32_t a_zero, int64_t a_factor,
                          const th_byte* b, int32_t b_zero, int64_t b_factor, int32_t shift,
                          const th_grid* grid, th_byte* y) {
  for (int32_t i = 0; i < count; ++i)
    y[i] = th_stored(
        grid, th_shifted(((int32_t)a[i] - a_zero) * a_factor + ((int32_t)b[i] - b_zero) * b_factor,
                         shift));
}

static void th_copy_levels(int32_t rows, int32_t width, int32_t out_width, int32_t zero,
                           int32_t shift, const th_grid* grid, const th_byte* x, th_byte* y) {
  for (int32_t i = 0; i < rows * width; ++i)
    y[i / width * out_width + i % width] = th_stored(grid, th_shifted((int32_t)x[i] - zero, shift));
}
