/* An optional extension, from ThPlugin.get_extension, that `--profile` uses to time each layer. The
 * rules of plugin.h apply. */
#ifndef TRAINHOST_PROFILE_H
#define TRAINHOST_PROFILE_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_PROFILE_EXTENSION "trainhost.profile"
#define TH_PROFILE_VERSION 1

typedef struct ThLayerTime {
  uint32_t struct_size;
  int32_t fused; /* 1: it runs within its neighbours, whose times include it */
  double forward_seconds;
  double backward_seconds;
} ThLayerTime;

typedef struct ThProfileCalls {
  uint32_t struct_size;
  /* As forward_backward, but it waits for the device and queues no result. Fills *layers[i] for
   * each node and then for the loss, or leaves them all at zero if it cannot time them. */
  ThStatus (*time_layers)(ThExecutable* executable, const ThBatch* batch, const ThStep* step,
                          ThLayerTime* const* layers, ThError* error);
} ThProfileCalls;

#ifdef __cplusplus
}
#endif

#endif
