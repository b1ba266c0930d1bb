/* Fixed dilated kernels, each pooled over time. `steps` has each dilation and its padding. The taps
 * are in `bytes` where they are whole numbers, and else in `floats`. */

typedef struct {
  int32_t dilations, kernels, channels, taps, length, levels;
} th_bank;

/* Writes the outputs of kernel number `kernel` of them all, and returns how many they are. */
static int32_t th_bank_row(const th_bank* bank, const int32_t* steps, const int8_t* bytes,
                           const float* floats, int32_t kernel, const float* x, float* row) {
  const int32_t* step = steps + kernel / bank->kernels * 2;
  const int32_t count = bank->length + 2 * step[1] - (bank->taps - 1) * step[0];
  int32_t at = kernel * bank->channels * bank->taps;
  for (int32_t t = 0; t < count; ++t) row[t] = 0;
  for (int32_t channel = 0; channel < bank->channels; ++channel, x += bank->length) {
    for (int32_t tap = 0; tap < bank->taps; ++tap, ++at) {
      const float weight = bytes ? (float)bytes[at] : floats[at];
      const int32_t shift = tap * step[0] - step[1];
      const int32_t end = bank->length - shift < count ? bank->length - shift : count;
      if (weight == 0) continue;
      for (int32_t t = shift < 0 ? -shift : 0; t < end; ++t) row[t] += weight * x[t + shift];
    }
  }
  return count;
}

static void th_bank_share(const th_bank* bank, const int32_t* steps, const int8_t* bytes,
                          const float* floats, const float* levels, const float* x, float* row,
                          float* y) {
  for (int32_t kernel = 0; kernel < bank->dilations * bank->kernels; ++kernel) {
    const int32_t count = th_bank_row(bank, steps, bytes, floats, kernel, x, row);
    for (int32_t i = 0; i < bank->levels; ++i) {
      const float level = *levels++;
      int32_t above = 0;
      for (int32_t t = 0; t < count; ++t) above += row[t] > level;
      *y++ = (float)above / (float)count;
    }
  }
}

static void th_bank_runs(const th_bank* bank, const int32_t* steps, const int8_t* bytes,
                         const float* floats, const float* levels, const float* x, float* row,
                         float* y) {
  const int32_t apart = bank->kernels * bank->levels;
  for (int32_t kernel = 0; kernel < bank->dilations * bank->kernels; ++kernel) {
    const int32_t count = th_bank_row(bank, steps, bytes, floats, kernel, x, row);
    for (int32_t i = 0; i < bank->levels; ++i, ++y) {
      const float level = *levels++;
      int32_t above = 0, run = 0, longest = 0;
      float excess = 0, places = 0;
      for (int32_t t = 0; t < count; ++t) {
        run = row[t] > level ? run + 1 : 0;
        if (run == 0) continue;
        ++above;
        excess += row[t] - level;
        places += (float)(t + 1);
        if (run > longest) longest = run;
      }
      y[0] = (float)above / (float)count;
      y[apart] = above ? excess / (float)above : 0;
      y[2 * apart] = above ? places / (float)above / (float)count : 0;
      y[3 * apart] = (float)longest / (float)count;
    }
    if ((kernel + 1) % bank->kernels == 0) y += 3 * apart;
  }
}

/* `rows` has room for a group of eight kernels. */
static void th_bank_winner(const th_bank* bank, const int32_t* steps, const int8_t* bytes,
                           const float* floats, const float* levels, const float* x, float* rows,
                           float* y) {
  for (int32_t first = 0; first < bank->dilations * bank->kernels; first += 8) {
    float wins[8] = {0}, losses[8] = {0};
    int32_t count = 0;
    for (int32_t i = 0; i < 8; ++i)
      count = th_bank_row(bank, steps, bytes, floats, first + i, x, rows + i * count);
    for (int32_t t = 0; t < count; ++t) {
      float z[8], most = -INFINITY, least = INFINITY;
      for (int32_t i = 0; i < 8; ++i) {
        z[i] = rows[i * count + t] + levels[first + i];
        if (z[i] > most) most = z[i];
        if (z[i] < least) least = z[i];
      }
      for (int32_t i = 0; i < 8; ++i) {
        if (z[i] >= most) wins[i] += z[i];
        if (z[i] <= least) losses[i] += 1;
      }
    }
    for (int32_t i = 0; i < 8; ++i, ++y) {
      y[0] = sqrtf((wins[i] > 0 ? wins[i] / (float)count : 0) + 0.001f);
      y[bank->kernels] = sqrtf(losses[i] / (float)count + 0.001f);
    }
    if ((first + 8) % bank->kernels == 0) y += bank->kernels;
  }
}

/* One over the length of each window, as a vector whose channels have lost their means. */
static void th_bank_scales(const th_bank* bank, const int32_t* step, int32_t count, const float* x,
                           float* scales) {
  for (int32_t t = 0; t < count; ++t) {
    float energy = 0.01f;
    for (int32_t channel = 0; channel < bank->channels; ++channel) {
      float mean = 0;
      for (int32_t tap = 0; tap < 2 * bank->taps; ++tap) {
        const int32_t at = t + tap % bank->taps * step[0] - step[1];
        const float value = at >= 0 && at < bank->length ? x[channel * bank->length + at] : 0;
        if (tap < bank->taps) mean += value / (float)bank->taps;
        if (tap >= bank->taps) energy += (value - mean) * (value - mean);
      }
    }
    scales[t] = 1 / sqrtf(energy);
  }
}

/* `row` has room for two. */
static void th_bank_match(const th_bank* bank, const int32_t* steps, const int8_t* bytes,
                          const float* floats, const float* levels, const float* x, float* row,
                          float* y) {
  for (int32_t kernel = 0; kernel < bank->dilations * bank->kernels; ++kernel, ++y) {
    const int32_t count = th_bank_row(bank, steps, bytes, floats, kernel, x, row);
    float best = -INFINITY, above = 0, near = 0, places = 0;
    if (kernel % bank->kernels == 0)
      th_bank_scales(bank, steps + kernel / bank->kernels * 2, count, x, row + count);
    for (int32_t t = 0; t < count; ++t) {
      row[t] *= row[count + t];
      if (row[t] > best) best = row[t];
      if (row[t] > levels[kernel]) above += 1;
    }
    for (int32_t t = 0; t < count; ++t) {
      const float weight = row[t] - best + 0.05f;
      if (weight > 0) near += weight;
      if (weight > 0) places += weight * (float)(t + 1);
    }
    y[0] = sqrtf((best < 1 ? 1 - best : 0) + 0.001f);
    y[bank->kernels] = above / (float)count;
    y[2 * bank->kernels] = places / near / (float)count;
    if ((kernel + 1) % bank->kernels == 0) y += 2 * bank->kernels;
  }
}
