/* What a stream does between its frames and its answers. */

/* Drops the first `dropped` of `count` values, in each of the rows, which are `pitch` apart. */
static void th_slide(float* x, int32_t rows, int32_t pitch, int32_t count, int32_t dropped) {
  for (; rows > 0; --rows, x += pitch) {
    for (int32_t i = dropped; i < count; ++i) x[i - dropped] = x[i];
  }
}

/* `recent` has the probabilities of the latest results, and `heard` is 0 for a background. A label
 * comes when its mean reaches the threshold, and stays until that is under half of it, so that one
 * event is not found twice. Returns the label, or -1. */
static int32_t th_detect(const float* recent, int32_t results, int32_t labels, const th_byte* heard,
                         float threshold, int32_t before, float* means) {
  int32_t best = 0;
  for (int32_t label = 0; label < labels; ++label) {
    float sum = 0;
    for (int32_t i = 0; i < results; ++i) sum += recent[i * labels + label];
    means[label] = sum / (float)results;
    if (means[label] > means[best]) best = label;
  }
  if (means[best] >= threshold) return heard[best] ? best : -1;
  return before >= 0 && means[before] >= threshold / 2 ? before : -1;
}
