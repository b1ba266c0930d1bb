/* The C example, with the fault that BROKEN_PLUGIN_FAULT names. */
#include <stdlib.h>
#include <trainhost/records.h>
#include <unistd.h>

const ThPlugin* sound_entry(uint32_t host_major, uint32_t host_minor);

static const ThPlugin* sound(void) {
  return sound_entry(TH_ABI_MAJOR, TH_ABI_MINOR);
}

static int has(const char* fault) {
  return strcmp(th_text(getenv("BROKEN_PLUGIN_FAULT")), fault) == 0;
}

static ThStatus open_device(const ThHost* host, int32_t index, ThDevice** device,
                            ThDeviceInfo* info, ThError* error) {
  if (has("absent")) return th_fail(error, TH_DEVICE_ERROR, "no board is plugged in");
  if (has("chatty")) puts("{\"result\": \"failed\"}");
  return sound()->open_device(host, index, device, info, error);
}

static ThStatus preflight(ThDevice* device, const ThProgram* program,
                          const ThCompileOptions* options, ThMemoryEstimate* estimate,
                          ThError* error) {
  const ThStatus status = sound()->preflight(device, program, options, estimate, error);
  if (has("understates")) estimate->activation_bytes /= 4;
  if (has("overstates")) estimate->workspace_bytes = (uint64_t)1 << 32U;
  if (has("overruns")) memset(estimate->backend, 0, sizeof estimate->backend);
  return status;
}

static ThStatus compile(ThDevice* device, const ThProgram* program, const ThCompileOptions* options,
                        ThExecutable** executable, ThExecutableInfo* info, ThError* error) {
  ThCompileOptions whole;
  if (has("overreads")) {
    whole = *options;
    whole.struct_size = sizeof whole;
    options = &whole;
  }
  const ThStatus status = sound()->compile(device, program, options, executable, info, error);
  if (has("mute")) error->message[0] = '\0';
  return status;
}

static ThStatus forward_backward(ThExecutable* executable, const ThBatch* batch,
                                 const ThStep* their_step, ThError* error) {
  static const ThStep* kept;
  ThStep step;
  TH_READ(step, has("keeps") && kept != NULL ? kept : their_step);
  kept = their_step;
  step.struct_size = sizeof step;
  if (has("gradient") && step.loss_factor == 0) step.loss_factor = 1.01 / (double)batch->samples;
  if (has("hangs") && step.update == TH_MAX_QUEUED_RESULTS - 1) pause();
  if (has("crashes") && step.accumulate) abort();
  return sound()->executable->forward_backward(executable, batch, &step, error);
}

static ThStatus apply_update(ThExecutable* executable, const ThStep* their_step, ThError* error) {
  static double calls;
  ThStep step;
  TH_READ(step, their_step);
  step.struct_size = sizeof step;
  if (has("unrepeatable")) step.clip_norm = 0.1 + (1e-6 * ++calls);
  return sound()->executable->apply_update(executable, &step, error);
}

static ThStatus write_state(ThExecutable* executable, const char* name, const DLTensor* source,
                            ThError* error) {
  if (has("forgets") && strstr(name, "optimizer/") == name) return TH_OK;
  return sound()->executable->write_state(executable, name, source, error);
}

const ThPlugin* trainhost_plugin_entry(uint32_t host_major, uint32_t host_minor) {
  static ThPlugin table;
  static ThExecutableCalls calls;
  if (has("exact") && (host_major != TH_ABI_MAJOR || host_minor != TH_ABI_MINOR)) return NULL;
  calls = *sound()->executable;
  calls.forward_backward = forward_backward;
  calls.apply_update = apply_update;
  calls.write_state = write_state;
  table = *sound();
  table.name = "broken";
  table.open_device = open_device;
  table.preflight = preflight;
  table.compile = compile;
  table.executable = &calls;
  return &table;
}
