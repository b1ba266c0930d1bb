/* Spectra in whole numbers, for a core with no FPU. Each frame gets a unit of its own, so that its
 * bins fill 30 bits, and the factors have 30 too. */

/* The zeros above the highest 1. */
static int32_t th_headroom(uint32_t x) {
#if defined(__GNUC__) && __SIZEOF_INT__ == 4
  return __builtin_clz(x);
#else
  int32_t zeros = 0;
  for (; !(x >> 31); x <<= 1) ++zeros;
  return zeros;
#endif
}

/* x times 2^exponent */
static float th_scaled_float(uint32_t x, int32_t exponent) {
  const int32_t zeros = th_headroom(x | 1), biased = exponent + 158 - zeros;
  if (x == 0 || biased <= 0) return 0;
  if (biased > 254) return INFINITY;
  return th_float_of(((biased - 1) << 23) + (int32_t)(((x << zeros >> 7) + 1) >> 1));
}

/* Of a positive number, with 22 bits after the point. Factors of 1 + 2^-k bring it up to 1. */
static int32_t th_binary_log(float x) {
  static const int32_t logs[11] = {2453511, 1350264, 712717, 366846, 186202, 93817,
                                   47091,   23591,   11807,  5906,   2954};
  uint32_t rest = ((uint32_t)th_bits(x) << 8 | 0x80000000u) >> 1;
  int32_t result = ((th_bits(x) >> 23) - 126) * ((int32_t)1 << 22);
  for (int k = 1; k <= 11; ++k) {
    if ((rest + (rest >> k)) >> 31) continue;
    rest += rest >> k;
    result -= logs[k - 1];
  }
  return result - (int32_t)(((0x80000000u - rest) * 1477 + 262144) >> 19);
}

static float th_log(float x) {
  if (th_bits(x) <= 0) return x == 0 ? -INFINITY : NAN;
  return (float)th_binary_log(x) * (0.6931471805599453f / 4194304);
}

typedef int32_t th_wave;

#define TH_TURN(x) ((int32_t)((x) * 1073741824.0))
typedef int32_t th_turn;

static th_wave th_turned(th_wave x, th_turn turn) {
#ifdef __thumb2__
  return (th_wave)(((int64_t)x * turn + ((int32_t)1 << 29)) >> 30);
#else
  /* A core such as the M0+ has only the low word of a product. That of the two low parts is left
   * out, and its mean is added with the half that rounds. */
  const int32_t high = x >> 15, turn_high = turn >> 15, turn_low = turn & 32767;
  return high * turn_high +
         ((high * turn_low + (x & 32767) * turn_high + (turn_low >> 1) + 16384) >> 15);
#endif
}

/* With 29 bits for a number whose biased exponent is `most`. */
static th_wave th_whole(float x, int32_t most) {
  const int32_t bits = th_bits(x), own = bits >> 23 & 255;
  const th_wave size =
      own == 0 || most - own > 29 ? 0 : ((bits & 0x7FFFFF) | 0x800000) << 5 >> (most - own);
  return bits < 0 ? -size : size;
}

/* No bin is more than the sum of the magnitudes, which is brought to under 2^29. */
static th_real th_load(const th_fourier* f, const th_real* x, th_real level) {
  const int32_t size = f->size, size_bits = 32 - th_headroom((uint32_t)size);
  th_wave *const y = f->work, base;
  uint32_t mean = (uint32_t)size;
  int32_t most = 0, shift;
  for (int32_t i = 0; i < size; ++i) {
    if ((th_bits(x[i]) >> 23 & 255) > most) most = th_bits(x[i]) >> 23 & 255;
  }
  base = th_whole(level, most);
  for (int32_t i = 0; i < size; ++i) {
    y[i] = th_whole(x[i], most) - base;
    mean += (uint32_t)(y[i] < 0 ? -y[i] : y[i]) >> size_bits;
  }
  shift = 3 + size_bits - th_headroom(mean);
  for (int32_t i = 0; i < size; ++i) {
    const th_wave own =
        shift > 0 ? ((y[i] >> (shift - 1)) + 1) >> 1 : y[i] * ((int32_t)1 << -shift);
    y[i] = f->window ? th_turned(own, f->window[i]) : own;
  }
  return th_scaled_float(1, most - 155 + shift);
}

static void th_square_bins(const th_fourier* f, th_real unit) {
  const int32_t exponent = (th_bits(unit) >> 23) - 127;
  for (int32_t bin = 0; bin <= f->size / 2; ++bin) {
    const th_wave* const at = f->work + 2 * f->order[bin];
    const th_wave re = at[0] < 0 ? -at[0] : at[0], im = at[1] < 0 ? -at[1] : at[1];
    const int32_t spare = th_headroom((uint32_t)(re | im | 1)) - 2, shift = spare > 0 ? spare : 0;
    f->bins[bin] = th_scaled_float((uint32_t)th_turned(re << shift, re << shift) +
                                       (uint32_t)th_turned(im << shift, im << shift),
                                   30 + 2 * (exponent - shift));
  }
}

static th_level th_level_of(th_real power) {
  if (th_bits(power) <= th_bits(1e-30f)) return -300 * TH_DECIBEL;
  return th_turned(th_binary_log(power), TH_TURN(3.010299956639812 * TH_DECIBEL / 4194304));
}

static th_real th_band_power(const th_real* powers, const th_turn* weights, int32_t count) {
  /* The sum of `count` numbers must fit as well. */
  int32_t most = 0;
  uint32_t sum = 0;
  for (int32_t i = 0; i < count; ++i) {
    if (th_bits(powers[i]) >> 23 > most) most = th_bits(powers[i]) >> 23;
  }
  most += 29 - th_headroom((uint32_t)count | 7);
  for (int32_t i = 0; i < count; ++i)
    sum += (uint32_t)th_turned(th_whole(powers[i], most), weights[i]);
  return th_scaled_float(sum, most - 155);
}
