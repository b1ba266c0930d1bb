/* Mel-frequency cepstral coefficients. A frame's levels depend on that frame alone, so a stream
 * keeps them. The clip's gain and its range of 80 dB come in with the cosines. A level is a whole
 * number, of which TH_DECIBEL are a decibel. */

#define TH_DECIBEL ((int32_t)65536)
#define TH_LEVEL_STEP 128 /* of the stored distance from a frame's highest level */
typedef int32_t th_level;

/* The greatest magnitude. Those of floats are in the order of their bits. */
static float th_peak(const float* x, int32_t count) {
  int32_t most = 0;
  for (const float* end = x + count; x != end; ++x) {
    const int32_t own = th_bits(*x) & 0x7FFFFFFF;
    if (own > most) most = own;
  }
  return th_float_of(most);
}

static th_wave th_weighted(const th_wave* x, const th_turn* weights, int32_t count) {
  th_wave sum = 0;
  for (const th_wave* end = x + count; x != end; ++x, ++weights) sum += th_turned(*x, *weights);
  return sum;
}

static th_level th_level_of(th_real power) {
  if (!(power > (th_real)1e-30)) return -300 * TH_DECIBEL;
  if (power > (th_real)1e38) return 380 * TH_DECIBEL;
  return (th_level)(th_log(power) * (th_real)(4.342944819032518 * TH_DECIBEL));
}

static th_real th_band_power(const th_real* powers, const th_turn* weights, int32_t count) {
  return th_weighted(powers, weights, count);
}

/* `bands` has each one's first bin and its count of weights. `levels` has room for all bands, as
 * the transform's work area has. */
typedef struct th_mel {
  const th_fourier* fourier;
  int32_t frames, band_count, coefficients;
  const th_offset* bands;
  const th_turn *weights, *cosines;
  th_level* levels;
} th_mel;

/* Returns the frame's highest level, and gives each band's distance from that. */
static th_level th_frame_levels(const th_mel* mel, const float* frame, uint16_t* below) {
  const th_fourier* const f = mel->fourier;
  const th_turn* weights = mel->weights;
  th_level *const levels = mel->levels, most = -300 * TH_DECIBEL;
  const int32_t count = mel->band_count;
  th_powers(f, th_reals(frame, f->size, (th_real*)f->work));
  for (int32_t band = 0; band < count; ++band) {
    const th_offset* const own = mel->bands + 2 * band;
    levels[band] = th_level_of(th_band_power(f->bins + own[0], weights, own[1]));
    weights += own[1];
    if (levels[band] > most) most = levels[band];
  }
  for (int32_t band = 0; band < count; ++band) {
    const uint32_t steps = (uint32_t)(most - levels[band] + TH_LEVEL_STEP / 2) / TH_LEVEL_STEP;
    below[band] = (uint16_t)(steps < 65535 ? steps : 65535);
  }
  return most;
}

/* One channel's coefficients, from a ring of frames that starts at `frame`. */
static void th_cepstra(const th_mel* mel, const th_level* most, const uint16_t* below,
                       int32_t frame, float peak, float* y) {
  const int32_t count = mel->band_count;
  const th_level gain = peak > 0 ? -2 * th_level_of(peak) : 0;
  th_wave* const levels = mel->fourier->work;
  th_level least = -100 * TH_DECIBEL;
  for (int32_t i = 0; i < mel->frames; ++i) {
    if (most[i] + gain - 80 * TH_DECIBEL > least) least = most[i] + gain - 80 * TH_DECIBEL;
  }
  for (int32_t i = 0; i < mel->frames; ++i, frame = frame + 1 < mel->frames ? frame + 1 : 0) {
    const th_level top = most[frame] + gain;
    for (int32_t band = 0; band < count; ++band) {
      const th_level level = top - (th_level)below[frame * count + band] * TH_LEVEL_STEP;
      levels[band] = (th_wave)(level > least ? level : least);
    }
    for (int32_t k = 0; k < mel->coefficients; ++k)
      *y++ = (float)th_weighted(levels, mel->cosines + k * count, count) * (1.0f / TH_DECIBEL);
  }
}
