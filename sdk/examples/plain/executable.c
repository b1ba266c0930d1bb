/* A compiled model: its state by name, its steps, and the queue of their results. */
#include <math.h>
#include <stdlib.h>

#include "plain.h"

typedef struct State {
  ThStateInfo info; /* first, so that these are also a ThArray of ThStateInfo */
  char name[TH_TEXT_SIZE];
  int64_t shape[2];
  void* data;
} State;

struct ThExecutable {
  Model model;
  int64_t max_samples;
  float* memory;
  int64_t* step_counts;
  State* state;
  size_t state_count;
  int losses_finite; /* since the gradients were last replaced */
  ThResult results[TH_MAX_QUEUED_RESULTS];
  uint64_t pushed;
  uint64_t popped;
};

static void destroy(ThExecutable* self) {
  free_model(&self->model);
  free(self->memory);
  free(self->step_counts);
  free(self->state);
  free(self);
}

static void add_state(ThExecutable* self, const char* prefix, const char* name, DLDataType dtype,
                      ThArray shape, void* data) {
  State* state = &self->state[self->state_count++];
  snprintf(state->name, sizeof state->name, "%s%s", prefix, name);
  for (size_t i = 0; i < shape.count; ++i) state->shape[i] = ((const int64_t*)shape.data)[i];
  shape.data = state->shape;
  state->info = (ThStateInfo){sizeof(ThStateInfo), dtype, state->name, shape};
  state->data = data;
}

static void list_state(ThExecutable* self, const ThProgram* program) {
  const DLDataType real = {kDLFloat, 32, 1};
  const int64_t groups = program->group_count;
  add_state(self, "optimizer/", "step", (DLDataType){kDLInt, 64, 1},
            (ThArray){&groups, 1, sizeof groups}, self->step_counts);
  for (size_t i = 0; i < program->variables.count; ++i) {
    const Tensor* parameter = &self->model.parameters[i];
    ThVariable variable;
    TH_READ_AT(variable, program->variables, i);
    add_state(self, "", variable.name, real, variable.shape, parameter->data);
    add_state(self, "gradient/", variable.name, real, variable.shape, parameter->gradient);
    for (int slot = 0; slot < self->model.optimizer.slot_count; ++slot) {
      char prefix[TH_NAME_SIZE];
      snprintf(prefix, sizeof prefix, "optimizer/%s/", self->model.optimizer.slots[slot]);
      add_state(self, prefix, variable.name, real, variable.shape, parameter->slots[slot]);
    }
  }
}

ThStatus create_executable(const ThProgram* theirs, int64_t max_samples, ThExecutable** result,
                           ThArray* state, ThError* error) {
  ThProgram program;
  TH_READ(program, theirs);
  ThExecutable* self = calloc(1, sizeof *self);
  if (self == NULL) return th_fail(error, TH_OUT_OF_MEMORY, "no memory is left");
  const ThStatus status = read_model(theirs, &self->model, error);
  if (status != TH_OK) {
    destroy(self);
    return status;
  }
  const ThMemoryEstimate parts = estimate_memory(&self->model, max_samples);
  const size_t bytes =
      parts.parameter_bytes + parts.gradient_bytes + parts.optimizer_bytes + parts.activation_bytes;
  self->memory = calloc(bytes, 1);
  self->step_counts = calloc(program.group_count, sizeof(int64_t));
  self->state = calloc(1 + (4 * program.variables.count), sizeof(State));
  if (self->memory == NULL || self->step_counts == NULL || self->state == NULL) {
    destroy(self);
    return th_fail(error, TH_OUT_OF_MEMORY, "%zu bytes cannot be allocated", bytes);
  }
  self->max_samples = max_samples;
  self->losses_finite = 1;
  place_tensors(&self->model, max_samples, self->memory);
  list_state(self, &program);
  *state = (ThArray){self->state, self->state_count, sizeof(State)};
  *result = self;
  return TH_OK;
}

static void* tensor_at(const ThBatch* batch, size_t index) {
  ThNamedTensor named;
  TH_READ_AT(named, batch->tensors, index);
  return named.tensor.data;
}

static ThStatus read_batch(const ThExecutable* self, const ThBatch* theirs, ThBatch* batch,
                           ThError* error) {
  TH_READ(*batch, theirs);
  if (batch->samples >= 1 && batch->samples <= self->max_samples) return TH_OK;
  return th_fail(error, TH_INVALID, "a batch must have 1 to max_samples samples");
}

static void push(ThExecutable* self, ThResult result) {
  self->results[self->pushed++ % TH_MAX_QUEUED_RESULTS] = result;
}

static ThStatus forward_backward(ThExecutable* self, const ThBatch* their_batch,
                                 const ThStep* their_step, ThError* error) {
  const Model* model = &self->model;
  ThBatch batch;
  ThStep step;
  TH_READ(step, their_step);
  const ThStatus status = read_batch(self, their_batch, &batch, error);
  if (status != TH_OK) return status;
  if (!step.accumulate) {
    self->losses_finite = 1;
    for (size_t i = 0; i < model->parameter_count; ++i)
      memset(model->parameters[i].gradient, 0, model->parameters[i].size * sizeof(float));
  }
  forward(model, tensor_at(&batch, 0), batch.samples);
  const double factor = step.loss_factor != 0 ? step.loss_factor : 1 / (double)batch.samples;
  const double loss = backward(model, tensor_at(&batch, 1), batch.samples, factor);
  if (!isfinite(loss)) self->losses_finite = 0;
  push(self,
       (ThResult){.outcome = self->losses_finite ? TH_OUTCOME_DONE : TH_OUTCOME_NONFINITE_LOSS,
                  .update = step.update,
                  .samples = batch.samples,
                  .loss_sum = loss});
  return TH_OK;
}

static ThStatus apply_update(ThExecutable* self, const ThStep* their_step, ThError* error) {
  (void)error;
  ThStep step;
  TH_READ(step, their_step);
  ThResult result = {.update = step.update, .gradient_norm = gradient_norm(&self->model, &step)};
  if (!self->losses_finite) {
    result.outcome = TH_OUTCOME_NONFINITE_LOSS;
  } else if (!isfinite(result.gradient_norm)) {
    result.outcome = TH_OUTCOME_NONFINITE_GRADIENT;
  } else {
    update_parameters(&self->model, &step, result.gradient_norm, self->step_counts);
  }
  push(self, result);
  return TH_OK;
}

/* The work is done when a call returns, so there is never anything to wait for. */
static ThStatus next_result(ThExecutable* self, int32_t wait, ThResult* result, int32_t* found,
                            ThError* error) {
  (void)wait;
  (void)error;
  *found = self->popped < self->pushed;
  if (!*found) return TH_OK;
  const ThResult oldest = self->results[self->popped++ % TH_MAX_QUEUED_RESULTS];
  TH_WRITE(result, oldest);
  return TH_OK;
}

static ThStatus infer(ThExecutable* self, const ThBatch* their_batch, const ThBatch* their_outputs,
                      ThError* error) {
  ThBatch batch;
  ThBatch outputs;
  TH_READ(outputs, their_outputs);
  const ThStatus status = read_batch(self, their_batch, &batch, error);
  if (status != TH_OK) return status;
  forward(&self->model, tensor_at(&batch, 0), batch.samples);
  const Tensor* output = self->model.output;
  memcpy(tensor_at(&outputs, 0), output->data, batch.samples * output->size * sizeof(float));
  return TH_OK;
}

static ThStatus copy_state(ThExecutable* self, const char* name, const DLTensor* tensor, int writes,
                           ThError* error) {
  for (const State* state = self->state; state < self->state + self->state_count; ++state) {
    if (strcmp(state->name, name) != 0) continue;
    const size_t rank = state->info.shape.count;
    if ((size_t)tensor->ndim != rank ||
        memcmp(tensor->shape, state->shape, rank * sizeof(int64_t)) != 0)
      return th_fail(error, TH_INVALID, "%s has another shape", name);
    size_t bytes = state->info.dtype.bits / 8;
    for (size_t i = 0; i < rank; ++i) bytes *= state->shape[i];
    memcpy(writes ? state->data : tensor->data, writes ? tensor->data : state->data, bytes);
    return TH_OK;
  }
  return th_fail(error, TH_INVALID, "there is no state called %s", name);
}

static ThStatus read_state(ThExecutable* self, const char* name, const DLTensor* destination,
                           ThError* error) {
  return copy_state(self, name, destination, 0, error);
}

static ThStatus write_state(ThExecutable* self, const char* name, const DLTensor* source,
                            ThError* error) {
  return copy_state(self, name, source, 1, error);
}

const ThExecutableCalls executable_calls = {.struct_size = sizeof executable_calls,
                                            .destroy = destroy,
                                            .forward_backward = forward_backward,
                                            .apply_update = apply_update,
                                            .next_result = next_result,
                                            .infer = infer,
                                            .read_state = read_state,
                                            .write_state = write_state};
