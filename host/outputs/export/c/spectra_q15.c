/* 16-bit features, bit for bit as in training. Shifts of negative numbers round down here, as they
 * do with every compiler for these targets. */

#define th_wrapped(x) ((int16_t)((int32_t)(((uint32_t)(x) + 32768u) & 65535u) - 32768))

static int16_t th_narrowed(th_real x) {
  return x > (th_real)-2e9 && x < (th_real)2e9 ? th_wrapped((int32_t)x) : 0;
}

static th_real th_saturated(th_real x) {
  return x < -32768 ? -32768 : x > 32767 ? 32767 : x;
}

static int32_t th_limited(int32_t x) {
  x = x < -32768 ? -32768 : x;
  return x > 32767 ? 32767 : x;
}

/* Adding 384 rounds a float to 15 bits after the point, and leaves them in its low bits. */
static void th_to_q15(const th_real* x, int32_t count, int16_t* y) {
  for (const th_real* end = x + count; x != end; ++x) {
#ifdef MODEL_DOUBLE
    *y++ = (int16_t)th_limited((int32_t)rint(32768 * fmax(-2, fmin(*x, 2))));
    (void)th_bits;
#else
    const int32_t bits = th_bits(*x + 384);
    *y++ = (int16_t)th_limited((bits < 0 ? 0 : bits) - 0x43C00000);
#endif
  }
}

static void th_shift_q15(int16_t* x, int32_t count, int32_t shift) {
  const int16_t* const end = x + count;
  for (; shift < 0 && x != end; ++x) *x = (int16_t)(*x >> -shift);
  for (; x != end; ++x) *x = (int16_t)th_limited(*x * ((int32_t)1 << shift));
}

/* th_bins, and then their quotients by `divisor`, rounded down and saturated. */
static void th_bins_q15(int16_t* x, int32_t first, int32_t end, int32_t count, int32_t width,
                        int32_t divisor) {
  for (int32_t bin = 0; bin < count; ++bin) {
    const int32_t stop = first + width < end ? first + width : end;
    int32_t sum = 0;
    for (; first < stop; ++first) sum += x[first];
    x[bin] = (int16_t)th_limited((sum < 0 ? sum - divisor + 1 : sum) / divisor);
  }
}

/* For `size` pairs, which hold twice as many real values. Each table has a pair for each. */
typedef struct th_fourier_q15 {
  int32_t size;
  const int16_t *twiddles, *own, *mirrored;
  int16_t* pairs;
} th_fourier_q15;

static void th_rotate(int32_t re, int32_t im, const int16_t* twiddle, int16_t* pair) {
  const int32_t cosine = twiddle[0], sine = twiddle[1];
  pair[0] = th_wrapped(((uint32_t)(re * cosine) + (uint32_t)(im * sine)) >> 16);
  pair[1] = th_wrapped(((uint32_t)(im * cosine) - (uint32_t)(re * sine)) >> 16);
}

/* One stage, whose blocks have `span` of the `size` pairs. Each stage divides by 4, and where it
 * does so decides the rounding. */
static void th_stage_q15(const th_fourier_q15* f, int16_t* pairs, int32_t size, int32_t span) {
  const int before = span == size ? 2 : 0, after = span == size ? 0 : 1;
  const int32_t gap = span / 2, step = 2 * (f->size / span);
  for (int32_t i = 0, angle = 0; i < gap; i += 2, angle += step) {
    for (int32_t start = i; start < 2 * size; start += 2 * span) {
      int16_t* const at = pairs + start;
      int32_t b[2], level[2], side[2];
      for (int k = 0; k < 2; ++k) {
        const int32_t p = at[k] >> before, q = at[gap + k] >> before, r = at[2 * gap + k] >> before,
                      s = at[3 * gap + k] >> before, even = th_limited(p + r),
                      odd = th_limited(q + s);
        level[k] = th_limited(p - r) >> after;
        side[k] = th_limited(q - s) >> after;
        at[k] = (int16_t)(((even >> 1) + (odd >> 1)) >> (span == 4 ? 0 : after));
        b[k] = th_limited((even >> after) - (odd >> after));
      }
      at[2 * gap] = (int16_t)th_limited(level[0] + side[1]);
      at[2 * gap + 1] = (int16_t)th_limited(level[1] - side[0]);
      at[3 * gap] = (int16_t)th_limited(level[0] - side[1]);
      at[3 * gap + 1] = (int16_t)th_limited(level[1] + side[0]);
      if (span == 4) {
        at[gap] = (int16_t)b[0], at[gap + 1] = (int16_t)b[1];
        continue;
      }
      th_rotate(b[0], b[1], f->twiddles + 2 * angle, at + gap);
      th_rotate(at[2 * gap], at[2 * gap + 1], f->twiddles + angle, at + 2 * gap);
      th_rotate(at[3 * gap], at[3 * gap + 1], f->twiddles + 3 * angle, at + 3 * gap);
    }
  }
}

/* Leaves the bins in the order of their reversed bits. */
static void th_complex_q15(const th_fourier_q15* f) {
  const int32_t size = f->size;
  int16_t *const low = f->pairs, *const high = low + size;
  if (size & 0x5555) {
    for (int32_t span = size; span >= 4; span /= 4) th_stage_q15(f, low, size, span);
    return;
  }
  for (int32_t i = 0; i < size; i += 2) {
    const int32_t re = (low[i] >> 1) - (high[i] >> 1), im = (low[i + 1] >> 1) - (high[i + 1] >> 1);
    const int32_t cosine = f->twiddles[i], sine = f->twiddles[i + 1];
    low[i] = (int16_t)(((low[i] >> 1) + (high[i] >> 1)) >> 1);
    low[i + 1] = (int16_t)(((low[i + 1] >> 1) + (high[i + 1] >> 1)) >> 1);
    high[i] = th_wrapped((re * cosine >> 16) + (im * sine >> 16));
    high[i + 1] = th_wrapped((im * cosine >> 16) - (re * sine >> 16));
  }
  for (int32_t span = size / 2; span >= 4; span /= 4) {
    th_stage_q15(f, low, size / 2, span);
    th_stage_q15(f, high, size / 2, span);
  }
  for (int16_t* at = low; at != high + size; at += 2)
    at[0] = th_wrapped(2 * (int32_t)at[0]), at[1] = th_wrapped(2 * (int32_t)at[1]);
}

/* The bins from 1 to before the size. The reverse of size - i is size - 1 less that of i - 1. */
static void th_split_q15(const th_fourier_q15* f, int16_t* bins) {
  for (int32_t i = 1, reversed = 0; i < f->size; ++i) {
    const int16_t *const q = f->pairs + 2 * (f->size - 1 - reversed), *const a = f->own + 2 * i,
                         *const b = f->mirrored + 2 * i, *p;
    int32_t bit = f->size / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    p = f->pairs + 2 * (reversed ^= bit);
#define TH_TERM(x, y) (uint32_t)((int32_t)(x) * (y))
    bins[2 * i] = th_wrapped(
        (TH_TERM(p[0], a[0]) - TH_TERM(p[1], a[1]) + TH_TERM(q[0], b[0]) + TH_TERM(q[1], b[1])) >>
        16);
    bins[2 * i + 1] = th_wrapped(
        (TH_TERM(p[1], a[0]) + TH_TERM(p[0], a[1]) + TH_TERM(q[0], b[1]) - TH_TERM(q[1], b[0])) >>
        16);
  }
}

/* The first `count` bins of the spectrum of f->pairs, each as its real and its imaginary part. */
static void th_real_q15(const th_fourier_q15* f, int16_t* bins, int32_t count) {
  const int32_t size = f->size;
  th_complex_q15(f);
  th_split_q15(f, bins);
  bins[0] = (int16_t)(((int32_t)f->pairs[0] + f->pairs[1]) >> 1);
  bins[2 * size] = (int16_t)(((int32_t)f->pairs[0] - f->pairs[1]) >> 1);
  bins[1] = bins[2 * size + 1] = 0;
  for (int32_t i = size + 1; i < count; ++i) {
    bins[2 * i] = bins[4 * size - 2 * i];
    bins[2 * i + 1] = th_wrapped(-(int32_t)bins[4 * size - 2 * i + 1]);
  }
}

/* The doublings of two bits that bring a number to 2^29 or more. */
static int th_halvings(uint32_t number) {
  int halvings = 0;
  for (; number < (uint32_t)1 << 21; number <<= 8) halvings += 4;
  for (; number < (uint32_t)1 << 29; number <<= 2) ++halvings;
  return halvings;
}

/* In place: half the magnitudes of `count` pairs. `guesses` are 2^28 / sqrt(i / 32), from i = 8. */
static void th_magnitudes_q15(int16_t* x, int32_t count, const int32_t* guesses) {
#define TH_HIGH(a, b, shift) (uint32_t)((uint64_t)(a) * (b) >> (shift))
#define TH_NEWTON(y) TH_HIGH(y, ((uint32_t)3 << 28) - TH_HIGH(number, TH_HIGH(y, y, 28), 31), 29)
  for (int32_t i = 0; i < count; ++i) {
    const int32_t re = x[2 * i], im = x[2 * i + 1];
    uint32_t number = ((uint32_t)(re * re) + (uint32_t)(im * im)) >> 1, inverse;
    int halvings;
    x[i] = 0;
    if (number == 0) continue;
    halvings = th_halvings(number);
    number <<= 2 * halvings;
    inverse = (uint32_t)guesses[(number >> 26) - 8];
    inverse = TH_NEWTON(inverse);
    inverse = TH_NEWTON(inverse);
    inverse = TH_NEWTON(inverse);
    x[i] = th_wrapped(TH_HIGH(number, inverse, 28) >> halvings >> 16);
  }
}
