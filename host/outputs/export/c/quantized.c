/* The layers in integers that have no weights. A value is a power of two times its level, and a
 * byte holds its level plus a zero of 0 or 128. Halves round to even, as they do in training.
 * Shifts of negative numbers round down, as they do with every compiler for these targets. */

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
  if (shift <= 0) return value * ((int64_t)1 << -shift);
  return (value + ((int64_t)1 << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

/* Makes `sum` the byte of sum / 2^shift. It comes with the zero and with 2^(shift - 1) - 1 added,
 * so that only a half above an odd level needs one more. */
#define th_narrow(sum, shift)                                                            \
  ((sum) = ((sum) + (((sum) >> (shift)) & 1)) >> (shift), (sum) = (sum) < 0 ? 0 : (sum), \
   (sum) = (sum) > 255 ? 255 : (sum))

/* For a grid that has fewer levels than a byte. */
static void th_limit(int32_t count, int32_t low, int32_t high, th_byte* y) {
  for (const th_byte* end = y + count; y != end; ++y)
    *y = (th_byte)(*y < low ? low : *y > high ? high : *y);
}

/* sum * factor / divisor. A sum over `most` saturates anyway, and is cut so as not to overflow. */
typedef struct th_ratio {
  uint32_t most, factor, divisor;
  th_grid grid;
} th_ratio;

static th_byte th_divided(const th_ratio* ratio, int32_t sum) {
  const uint32_t whole = (uint32_t)(sum < 0 ? -sum : sum);
  const uint32_t size = (whole < ratio->most ? whole : ratio->most) * ratio->factor;
  uint32_t result = size / ratio->divisor;
  if (2 * (size - result * ratio->divisor) + (result & 1) > ratio->divisor) ++result;
  return th_stored(&ratio->grid, sum < 0 ? -(int32_t)result : (int32_t)result);
}

/* `offset` is 1.5 * 2^23 steps. Adding it rounds to a step, and leaves the level in the low bits.
 */
static th_byte th_rounded(th_grid grid, float offset, float value) {
  const int32_t base = th_bits(offset);
  int32_t bits = th_bits(value + offset);
  if (bits < base + grid.low) bits = base + grid.low;
  if (bits > base + grid.high) bits = base + grid.high;
  return (th_byte)(bits - base + grid.zero);
}

/* With `factors` and `shifts`, it applies a batch norm first. */
static void th_quantize(int32_t channels, int32_t length, const float* factors, const float* shifts,
                        float offset, const th_grid* grid, const float* x, th_byte* y) {
  const int32_t base = th_bits(offset), low = base + grid->low, high = base + grid->high,
                rest = grid->zero - base;
  for (int32_t channel = 0; channel < channels; ++channel) {
    const float factor = factors ? factors[channel] : 1, shift = factors ? shifts[channel] : 0;
    for (const float* end = x + length; x != end; ++x) {
      int32_t bits = th_bits((factors ? fmaf(*x, factor, shift) : *x) + offset);
      if (bits < low) bits = low;
      if (bits > high) bits = high;
      *y++ = (th_byte)(bits + rest);
    }
  }
}

/* `table` has 256 bytes for each channel. */
static void th_look_up(int32_t channels, int32_t length, const th_byte* table, const th_byte* x,
                       th_byte* y) {
  for (int32_t channel = 0; channel < channels; ++channel, table += 256) {
    for (const th_byte* end = x + length; x != end; ++x) *y++ = table[*x];
  }
}

static void th_dequantize(int32_t count, float step, int32_t zero, const th_byte* x, float* y) {
  for (int32_t i = 0; i < count; ++i) y[i] = (float)((int32_t)x[i] - zero) * step;
}

static int32_t th_total(const th_byte* x, int32_t count) {
  int32_t sum = 0;
  for (const th_byte* end = x + count; x != end; ++x) sum += *x;
  return sum;
}

static void th_average_rows(int32_t rows, int32_t length, int32_t zero, const th_ratio* ratio,
                            const th_byte* x, th_byte* y) {
  for (int32_t row = 0; row < rows; ++row, x += length)
    y[row] = th_divided(ratio, th_total(x, length) - zero * length);
}

static void th_average_levels(const th_window* w, int32_t zero, const th_ratio* ratio,
                              const th_byte* x, th_byte* y) {
  const int32_t places = w->out_height * w->out_width, plane = w->height * w->width;
  for (int32_t place = 0; place < places; ++place) {
    const th_taps down = th_down(w, place), across = th_across(w, place);
    const int32_t rows = down.end - down.first, width = across.end - across.first,
                  first = (down.start + down.first) * w->width + across.start + across.first;
    for (int32_t channel = 0; channel < w->channels; ++channel) {
      int32_t sum = -zero * rows * width;
      for (int32_t i = 0; i < rows; ++i)
        sum += th_total(x + channel * plane + first + i * w->width, width);
      y[channel * places + place] = th_divided(ratio, sum);
    }
  }
}

/* `offset` holds the zeros, and what th_narrow needs. y may be a or b. */
static void th_add_levels(int32_t count, const th_byte* a, int32_t a_factor, const th_byte* b,
                          int32_t b_factor, int32_t offset, int32_t shift, th_byte* y) {
  for (const th_byte* end = a + count; a != end; ++a, ++b) {
    int32_t sum = *a * a_factor + (*b * b_factor + offset);
    th_narrow(sum, shift);
    *y++ = (th_byte)sum;
  }
}

static void th_copy_levels(int32_t rows, int32_t width, int32_t out_width, int32_t factor,
                           int32_t offset, int32_t shift, const th_byte* x, th_byte* y) {
  for (int32_t row = 0; row < rows; ++row, y += out_width - width) {
    for (const th_byte* end = x + width; x != end; ++x) {
      int32_t sum = *x * factor + offset;
      th_narrow(sum, shift);
      *y++ = (th_byte)sum;
    }
  }
}
