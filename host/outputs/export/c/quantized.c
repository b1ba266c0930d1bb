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

/* `offset` is 1.5 * 2^23 steps. Adding it rounds to a step, and leaves the level in the low bits.
 */
static th_byte th_rounded(th_grid grid, float offset, float value) {
  const int32_t base = th_bits(offset);
  int32_t bits = th_bits(value + offset);
  if (bits < base + grid.low) bits = base + grid.low;
  if (bits > base + grid.high) bits = base + grid.high;
  return (th_byte)(bits - base + grid.zero);
}

/* From a sum to its mean's level: a shift where that is exact, and else the float that training
 * multiplies by, whose last bit decides some halves. */
typedef struct th_ratio {
  int32_t shift;
  float share;
  th_grid grid;
} th_ratio;

static th_byte th_divided(const th_ratio* ratio, int32_t sum) {
  const int32_t shift = ratio->shift;
  volatile float level; /* so that the product is rounded before anything is added */
  if (shift > 0)
    return th_stored(&ratio->grid,
                     (sum + ((int32_t)1 << (shift - 1)) - 1 + ((sum >> shift) & 1)) >> shift);
  level = (float)sum * ratio->share;
  return th_rounded(ratio->grid, 12582912.0f, level);
}

/* The bits of x * factor + shift + offset, where the first two are one step, as in training. */
static int32_t th_normalized_bits(float x, float factor, float shift, float offset) {
#ifdef __SOFTFP__
  /* That step goes by way of doubles here. Two steps do as well, unless the result is within a
   * 128th of a half, or the shift is so large that their error could be. */
  const int32_t base = th_bits(offset), fine = base - ((int32_t)8 << 23);
  const uint32_t level =
      (uint32_t)th_bits(x * factor + shift + th_float_of(fine)) - (uint32_t)fine + 65536 + 129;
  if (level < 131072 && (level & 255) > 2 &&
      (th_bits(shift) & 0x7FFFFFFF) < base - ((int32_t)10 << 23))
    return base + (int32_t)((level - 1) >> 8) - 256;
#else
  (void)th_float_of;
#endif
  return th_bits(fmaf(x, factor, shift) + offset);
}

/* With `factors` and `shifts`, it applies a batch norm first. */
static void th_quantize(int32_t channels, int32_t length, const float* factors, const float* shifts,
                        float offset, const th_grid* grid, const float* x, th_byte* y) {
  const int32_t base = th_bits(offset), low = base + grid->low, high = base + grid->high,
                rest = grid->zero - base;
  for (int32_t channel = 0; channel < channels; ++channel) {
    const float factor = factors ? factors[channel] : 1, shift = factors ? shifts[channel] : 0;
    for (const float* end = x + length; x != end; ++x) {
      int32_t bits = factors ? th_normalized_bits(*x, factor, shift, offset) : th_bits(*x + offset);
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
  for (int32_t row = 0; row < w->out_height; ++row) {
    for (int32_t column = 0; column < w->out_width; ++column, ++y) {
      const th_patch patch = th_patch_at(w, row, column);
      for (int32_t channel = 0; channel < w->channels; ++channel) {
        int32_t sum = -zero * patch.rows * patch.width;
        for (int32_t i = 0; i < patch.rows; ++i)
          sum += th_total(x + channel * plane + patch.first + i * w->width, patch.width);
        y[channel * places] = th_divided(ratio, sum);
      }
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
