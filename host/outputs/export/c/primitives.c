/* What the loops that are written for the primitives call. */

static int32_t th_position(float number, int32_t size) {
  return number >= (float)(size - 1) ? size - 1 : number > 0 ? (int32_t)number : 0;
}

/* Over the middle dimension of [outer][size][inner]. y may be x. */
static void th_softmax(int32_t outer, int32_t size, int32_t inner, const float* x, float* y) {
  for (int32_t line = 0; line < outer * inner; ++line) {
    const int32_t first = line / inner * size * inner + line % inner, end = first + size * inner;
    float most = x[first], sum = 0;
    for (int32_t i = first; i < end; i += inner) most = x[i] > most ? x[i] : most;
    for (int32_t i = first; i < end; i += inner) sum += y[i] = expf(x[i] - most);
    for (int32_t i = first; i < end; i += inner) y[i] /= sum;
  }
}

/* Attention for one query, which sees the first `seen` keys. `mask` may be null, and `shares` has
 * room for a number for each key. */
static void th_query(int32_t count, int32_t seen, int32_t width, int32_t value_width, float scale,
                     const float* query, const float* keys, const float* values, const float* mask,
                     int32_t mask_stride, float* shares, float* y) {
  for (int32_t i = 0; i < count; ++i) {
    shares[i] = i < seen ? th_dot(query, keys + i * width, width, 1) * scale : -1e30f;
    if (mask && i < seen) shares[i] += mask[i * mask_stride];
  }
  th_softmax(1, count, 1, shares, shares);
  for (int32_t i = 0; i < value_width; ++i) y[i] = th_dot(shares, values + i, count, value_width);
}
