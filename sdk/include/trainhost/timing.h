/* An optional extension, from ThPlugin.get_extension, by which `--backend auto` finds the device
 * that will finish a run first. A plugin without it is judged by ThPlugin.priority. The rules of
 * plugin.h apply. */
#ifndef TRAINHOST_TIMING_H
#define TRAINHOST_TIMING_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_TIMING_EXTENSION "trainhost.timing"
#define TH_TIMING_VERSION 1

typedef struct ThTimeEstimate {
  uint32_t struct_size;
  double start_seconds; /* in a new process: to load the library, open the device and compile */
  double step_seconds;  /* for a train_step of usual_samples; 0 if there is no estimate */
} ThTimeEstimate;

typedef struct ThTimingCalls {
  uint32_t struct_size;
  /* Estimates what compile with the same arguments, and training, would take. It computes that from
   * the shapes and the device's model, and reads no clock and no load, so that a config chooses the
   * same device every time. To be within a factor of two is enough. May be called wherever
   * preflight may, and declines what compile would with TH_UNSUPPORTED. */
  ThStatus (*estimate_time)(ThDevice* device, const ThProgram* program,
                            const ThCompileOptions* options, ThTimeEstimate* estimate,
                            ThError* error);
} ThTimingCalls;

#ifdef __cplusplus
}
#endif

#endif
