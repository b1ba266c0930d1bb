/* The dropout generator. A mask depends on (seed, update, node, the sample's place, element) and
 * nothing else, so it is the same on every backend, thread count and split of a batch.
 * All arithmetic is modulo 2^32. */
#ifndef TRAINHOST_DROPOUT_H
#define TRAINHOST_DROPOUT_H

#include <stdint.h>

#ifdef __CUDACC__
#define TH_DROPOUT_FUNCTION static inline __host__ __device__
#else
#define TH_DROPOUT_FUNCTION static inline
#endif

#define TH_MIX_FIRST 0x7feb352dU
#define TH_MIX_SECOND 0x846ca68bU
#define TH_MIX_INCREMENT 0x9e3779b9U

/* A bijection in which each input bit flips about half of the output's. The shifts and multipliers
 * are those of Chris Wellons's lowbias32 (public domain). */
TH_DROPOUT_FUNCTION uint32_t th_mix(uint32_t x) {
  x += TH_MIX_INCREMENT;
  x = (x ^ (x >> 16)) * TH_MIX_FIRST;
  x = (x ^ (x >> 15)) * TH_MIX_SECOND;
  return x ^ (x >> 16);
}

/* `node` is the dropout's attribute `stream` or, without one, its index in ThProgram.nodes. */
TH_DROPOUT_FUNCTION uint32_t th_dropout_key(uint64_t seed, uint64_t update, uint32_t node) {
  uint32_t key = th_mix((uint32_t)seed);
  key = th_mix(key ^ (uint32_t)(seed >> 32));
  key = th_mix(key ^ (uint32_t)update);
  key = th_mix(key ^ (uint32_t)(update >> 32));
  return th_mix(key ^ node);
}

/* `place` is ThBatch.first_place plus the sample's row in the batch. */
TH_DROPOUT_FUNCTION uint32_t th_dropout_sample_key(uint32_t key, uint32_t place) {
  return th_mix(key ^ place);
}

/* `probability` is at least 0 and less than 1. */
TH_DROPOUT_FUNCTION uint32_t th_dropout_threshold(double probability) {
  return (uint32_t)(probability * 16777216.0);
}

/* `element` is the row-major index within the sample. A kept element is scaled by 1/(1 - p). */
TH_DROPOUT_FUNCTION int th_dropout_keeps(uint32_t sample_key, uint32_t element,
                                         uint32_t threshold) {
  return (th_mix(sample_key ^ th_mix(element)) >> 8) >= threshold;
}

#endif
