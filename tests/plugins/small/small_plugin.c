/* A plugin in plain C with only the required functions and a table that ends after them, as an
 * older plugin's would. Of the model [flatten, linear] it trains the bias alone, by plain SGD.
 * SMALL_PLUGIN_FAULT names something for it to get wrong. */
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <trainhost/dropout.h>
#include <trainhost/plugin.h>

enum { CLASSES = 4, LAG = 3 };

struct ThExecutable {
  float bias[CLASSES];
  double gradient[CLASSES];
  ThResult results[TH_MAX_QUEUED_RESULTS];
  int pushed;
  int popped;
};

static int has_fault(const char* name) {
  const char* fault = getenv("SMALL_PLUGIN_FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

static ThStatus fail(ThError* error, ThStatus status, const char* message) {
  snprintf(error->message, sizeof error->message, "%s", message);
  return status;
}

static const DLTensor* tensor_at(const ThBatch* batch, size_t index) {
  const char* element = (const char*)batch->tensors.data + (index * batch->tensors.stride);
  return &((const ThNamedTensor*)element)->tensor;
}

static ThResult* push_result(ThExecutable* self, const ThStep* step) {
  ThResult* result = &self->results[self->pushed++ % TH_MAX_QUEUED_RESULTS];
  memset(result, 0, sizeof *result);
  result->struct_size = sizeof *result;
  result->update = step->update;
  return result;
}

#ifdef VARIANT_UNRESOLVED
void function_of_a_missing_library(void);
#endif

static ThStatus open_device(const ThHost* host, int32_t index, ThDevice** device,
                            ThDeviceInfo* info, ThError* error) {
#ifdef VARIANT_UNRESOLVED
  function_of_a_missing_library();
#endif
  (void)index;
  puts("chatter from the plugin");
  if (has_fault("open")) return fail(error, TH_DEVICE_ERROR, "the driver is not loaded");
  if (has_fault("crash")) abort();
  host->report_metric(host->context, "answer", 42);
  snprintf(info->description, sizeof info->description, "a small device");
  *device = NULL;
  return TH_OK;
}

static void close_device(ThDevice* device) {
  (void)device;
}

static ThStatus compile(ThDevice* device, const ThProgram* program, const ThCompileOptions* options,
                        ThExecutable** executable, ThExecutableInfo* info, ThError* error) {
  (void)device, (void)program, (void)options;
  if (has_fault("compile")) return fail(error, TH_UNSUPPORTED, "layer 1 (linear): too wide");
  *executable = calloc(1, sizeof **executable);
  snprintf(info->backend, sizeof info->backend, "bias_only");
  return TH_OK;
}

static void destroy(ThExecutable* self) {
  free(self);
}

static ThStatus forward_backward(ThExecutable* self, const ThBatch* batch, const ThStep* step,
                                 ThError* error) {
  const int64_t* labels = tensor_at(batch, 1)->data;
  ThResult* result = push_result(self, step);
  double total = 0;
  if (has_fault("step") && step->update == 50) return fail(error, TH_DEVICE_ERROR, "overheated");
  for (const clock_t start = clock(); has_fault("slow") && clock() - start < CLOCKS_PER_SEC / 2;)
    continue;
  if (!step->accumulate) memset(self->gradient, 0, sizeof self->gradient);
  for (int c = 0; c < CLASSES; ++c) total += expf(self->bias[c]);
  for (int64_t i = 0; i < batch->samples; ++i) {
    result->loss_sum += log(total) - self->bias[labels[i]];
    for (int c = 0; c < CLASSES; ++c) {
      self->gradient[c] += step->loss_factor * ((expf(self->bias[c]) / total) - (c == labels[i]));
    }
  }
  result->samples = batch->samples;
  if (has_fault("nan") && step->update == 50) result->loss_sum = NAN;
  return TH_OK;
}

static ThStatus apply_update(ThExecutable* self, const ThStep* step, ThError* error) {
  const ThGroup* group = step->groups.data;
  (void)error;
  for (int c = 0; c < CLASSES; ++c)
    self->bias[c] -= (float)(group->learning_rate * self->gradient[c]);
  push_result(self, step);
  return TH_OK;
}

/* Like a GPU's, the latest results are not ready unless they are waited for. */
static ThStatus next_result(ThExecutable* self, int32_t wait, ThResult* result, int32_t* found,
                            ThError* error) {
  (void)error;
  *found = self->pushed - self->popped > (wait ? 0 : LAG) && !has_fault("forgetful");
  if (*found) *result = self->results[self->popped++ % TH_MAX_QUEUED_RESULTS];
  return TH_OK;
}

static ThStatus infer(ThExecutable* self, const ThBatch* batch, const ThBatch* outputs,
                      ThError* error) {
  float* logits = tensor_at(outputs, 0)->data;
  (void)error;
  for (int64_t i = 0; i < batch->samples; ++i) {
    memcpy(logits + (i * CLASSES), self->bias, sizeof self->bias);
  }
  return TH_OK;
}

static ThStatus read_state(ThExecutable* self, const char* name, const DLTensor* destination,
                           ThError* error) {
  (void)error;
  if (strcmp(name, "1.bias") == 0) memcpy(destination->data, self->bias, sizeof self->bias);
  for (int c = 0; c < CLASSES && strcmp(name, "gradient/1.bias") == 0; ++c)
    ((float*)destination->data)[c] = (float)self->gradient[c];
  return TH_OK;
}

static ThStatus write_state(ThExecutable* self, const char* name, const DLTensor* source,
                            ThError* error) {
  (void)error;
  if (strcmp(name, "1.bias") == 0) memcpy(self->bias, source->data, sizeof self->bias);
  for (int c = 0; c < CLASSES && strcmp(name, "gradient/1.bias") == 0; ++c)
    self->gradient[c] = ((const float*)source->data)[c];
  return TH_OK;
}

#ifdef VARIANT_NO_ENTRY
#define trainhost_plugin_entry some_other_function
#endif

TH_EXPORT const ThPlugin* trainhost_plugin_entry(uint32_t host_major, uint32_t host_minor) {
  static ThExecutableCalls calls = {sizeof calls, destroy, forward_backward, apply_update, NULL,
                                    next_result,  infer,   read_state,       write_state};
  static ThPlugin table;
  (void)host_major, (void)host_minor;
  memset(&table, 0xff, sizeof table); /* what lies past struct_size must not be read */
  table.struct_size = offsetof(ThPlugin, performance);
  table.abi_major = has_fault("major") ? TH_ABI_MAJOR + 1 : TH_ABI_MAJOR;
  table.abi_minor = TH_ABI_MINOR + 7;
  table.priority = 5;
  table.name = "small";
  table.version = "1.2.3";
  table.runtime = NULL;
  table.open_device = open_device;
  table.close_device = close_device;
  table.resolve_precision = NULL;
  table.preflight = NULL;
  table.compile = compile;
  table.executable = &calls;
  if (has_fault("incomplete")) calls.infer = NULL;
  return has_fault("no_table") ? NULL : &table;
}
