/* An optional extension, from ThPlugin.get_extension, that `trainhost check` uses to explain a
 * precision policy. The rules of plugin.h apply. */
#ifndef TRAINHOST_REVIEW_H
#define TRAINHOST_REVIEW_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_REVIEW_EXTENSION "trainhost.review"
#define TH_REVIEW_VERSION 1

/* A GPU that is not here. */
typedef struct ThHardware {
  uint32_t struct_size;
  const char* precisions; /* those that it has units for, with spaces between */
  uint64_t memory_bytes;
} ThHardware;

typedef struct ThLayerInfo {
  uint32_t struct_size;
  char precision[TH_NAME_SIZE]; /* that the layer computes in; empty if unknown */
} ThLayerInfo;

typedef struct ThReviewCalls {
  uint32_t struct_size;
  /* What resolve_precision, and then preflight with request->compile, would give on `hardware`. */
  ThStatus (*assume)(ThDevice* device, const ThHardware* hardware, const ThProgram* program,
                     const ThPrecisionRequest* request, ThPrecisionPolicy* policy,
                     ThMemoryEstimate* estimate, ThError* error);
  /* Fills *layers[i] for each node. `assumed` is 1 for a policy that came from assume. */
  ThStatus (*describe_layers)(ThDevice* device, const ThProgram* program,
                              const ThPrecisionPolicy* policy, int32_t assumed,
                              ThLayerInfo* const* layers, ThError* error);
} ThReviewCalls;

#ifdef __cplusplus
}
#endif

#endif
