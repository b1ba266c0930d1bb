/* A trainhost plugin in C99 that trains linear models and MLPs, with no library but libm. */
#ifndef PLAIN_H
#define PLAIN_H

#include <trainhost/records.h>

/* A value, with room for a whole batch, or a parameter. */
typedef struct Tensor {
  int64_t size;  /* of one sample, or of the whole parameter */
  int64_t width; /* its last dimension */
  int32_t group;
  float* data;
  float* gradient;
  float* slots[2]; /* the optimizer's state */
} Tensor;

typedef struct Activation {
  const char* op;
  float (*apply)(float input);
  float (*slope)(float output);
} Activation;

/* Linear, unless it has an activation. */
typedef struct Layer {
  const Activation* activation;
  Tensor* input;
  Tensor* output;
  Tensor* weight;
  Tensor* bias; /* may be null */
} Layer;

typedef struct Optimizer {
  int slot_count;
  const char* slots[2];
  int is_adam;
  int nesterov;
  double momentum;
  double beta1;
  double beta2;
  double eps;
} Optimizer;

/* What is kept of a ThProgram, which is only borrowed. */
typedef struct Model {
  size_t value_count;
  size_t parameter_count;
  size_t layer_count;
  Tensor* values;
  Tensor* parameters;
  Layer* layers;
  Tensor* input;
  Tensor* output;
  int classifies; /* the loss is cross_entropy, and not mse */
  Optimizer optimizer;
} Model;

/* model.c. Allocates no tensor's data. Call free_model whether or not it succeeds. */
ThStatus read_model(const ThProgram* theirs, Model* model, ThError* error);
void free_model(Model* model);
/* The parts of the estimate are exactly the floats that place_tensors hands out. */
ThMemoryEstimate estimate_memory(const Model* model, int64_t max_samples);
void place_tensors(Model* model, int64_t max_samples, float* memory);

/* layers.c */
const Activation* find_activation(const char* op);
void forward(const Model* model, const float* inputs, int64_t samples);
/* Returns the sum of the samples' losses, and adds `factor` times its gradient to the parameters'.
 */
double backward(const Model* model, const void* targets, int64_t samples, double factor);

/* optimizer.c */
double gradient_norm(const Model* model, const ThStep* step);
void update_parameters(const Model* model, const ThStep* step, double norm, int64_t* step_counts);

/* executable.c */
ThStatus create_executable(const ThProgram* theirs, int64_t max_samples, ThExecutable** result,
                           ThArray* state, ThError* error);
extern const ThExecutableCalls executable_calls;

#endif
