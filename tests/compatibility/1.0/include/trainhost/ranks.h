/* An optional extension, from ThPlugin.get_extension, with which a plugin adds up gradients over
 * several processes on its devices. Without it, the host does that through read_state and
 * write_state. The rules of plugin.h apply. Every rank makes the same calls at the same time, and
 * the host ends a job in which one of them takes too long. */
#ifndef TRAINHOST_RANKS_H
#define TRAINHOST_RANKS_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_RANKS_EXTENSION "trainhost.ranks"
#define TH_RANKS_VERSION 1

typedef struct ThRanks {
  uint32_t struct_size;
  int32_t rank; /* from 0 */
  int32_t count;
  void* context;
  /* Gives every rank the bytes of rank 0. Only within join, on its thread. */
  ThStatus (*broadcast)(void* context, void* bytes, uint64_t size);
} ThRanks;

typedef struct ThRankCalls {
  uint32_t struct_size;
  /* Before compile. Sets *joined to 1 on every rank, or to 0 to leave the sums to the host. */
  ThStatus (*join)(ThDevice* device, const ThRanks* ranks, int32_t* joined, ThError* error);
  /* Between an update's forward_backward calls and its apply_update. Replaces the stored gradients
   * with their sum over the ranks, and each buffer with its mean, weighted by own_samples: a buffer
   * that is the same everywhere stays exactly that. A rank whose own_samples is 0 has made no
   * forward_backward, and adds nothing. It queues no result. */
  ThStatus (*reduce)(ThExecutable* executable, int64_t own_samples, int64_t all_samples,
                     ThError* error);
} ThRankCalls;

#ifdef __cplusplus
}
#endif

#endif
