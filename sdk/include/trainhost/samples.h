/* An optional extension, from ThPlugin.get_extension, with which the training samples stay on the
 * device. The host copies them there once, and a step then names its samples by their rows. The
 * rules of plugin.h apply. The host may mix these steps with any other call. */
#ifndef TRAINHOST_SAMPLES_H
#define TRAINHOST_SAMPLES_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_SAMPLES_EXTENSION "trainhost.samples"
#define TH_SAMPLES_VERSION 1

/* A batch of kept samples. */
typedef struct ThRows {
  uint32_t struct_size;
  int32_t updates;     /* 0: the step is a forward_backward; 1: it is a train_step */
  int64_t first_place; /* as ThBatch's */
  ThArray rows;        /* int64_t: 1 to max_samples of them, in any order, and perhaps repeated */
} ThRows;

/* All three are required. */
typedef struct ThSampleCalls {
  uint32_t struct_size;
  /* Sets *kept to 1 once it has room for `count` samples with their targets, or else to 0, and the
   * host then passes batches as usual. To have no room is no failure, and to take it must leave
   * enough for training. The samples last until destroy, or until this is called again. */
  ThStatus (*keep_samples)(ThExecutable* executable, int64_t count, int32_t* kept, ThError* error);
  /* Copies a batch, with its targets, to the rows from `first` on. The host writes every row before
   * it trains on any. A plugin checks that the rows are below `count`. */
  ThStatus (*write_samples)(ThExecutable* executable, int64_t first, const ThBatch* batch,
                            ThError* error);
  /* A training call: it has the effect, and queues the one result, of the same step on a ThBatch of
   * those samples. A plugin checks the rows' number and range. */
  ThStatus (*train_on_rows)(ThExecutable* executable, const ThRows* rows, const ThStep* step,
                            ThError* error);
} ThSampleCalls;

#ifdef __cplusplus
}
#endif

#endif
