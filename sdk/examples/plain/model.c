/* From the host's program to a Model. Whatever is unknown is declined by name, never ignored. */
#include <stdlib.h>

#include "plain.h"

static int equals(const char* text, const char* wanted) {
  return strcmp(th_text(text), wanted) == 0;
}

static int32_t index_at(ThArray indices, size_t place) {
  return ((const int32_t*)indices.data)[place];
}

static Tensor tensor_of(ThArray shape) {
  Tensor tensor = {.size = 1, .width = 1};
  for (size_t i = 0; i < shape.count; ++i) {
    tensor.width = ((const int64_t*)shape.data)[i];
    tensor.size *= tensor.width;
  }
  return tensor;
}

static ThStatus decline(const ThNode* node, const char* what, ThError* error) {
  return th_fail(error, TH_UNSUPPORTED, "layer %s (%s): %s is not supported", th_text(node->name),
                 th_text(node->op), what);
}

/* `known` ends in null. */
static ThStatus accept_only(const ThNode* node, const char* const* known, ThError* error) {
  for (size_t i = 0; i < node->attributes.count; ++i) {
    ThAttribute attribute;
    TH_READ_AT(attribute, node->attributes, i);
    const char* const* name = known;
    while (*name != NULL && !equals(attribute.name, *name)) ++name;
    if (*name == NULL) return decline(node, attribute.name, error);
  }
  return TH_OK;
}

static double number(const ThNode* node, const char* name) {
  for (size_t i = 0; i < node->attributes.count; ++i) {
    ThAttribute attribute;
    TH_READ_AT(attribute, node->attributes, i);
    if (!equals(attribute.name, name)) continue;
    if (attribute.reals.count > 0) return *(const double*)attribute.reals.data;
    if (attribute.integers.count > 0) return (double)*(const int64_t*)attribute.integers.data;
  }
  return 0;
}

static const char* const kNoAttributes[] = {NULL};

static ThStatus read_layer(const ThNode* node, const Model* model, Layer* layer, ThError* error) {
  layer->activation = find_activation(node->op);
  if (layer->activation == NULL && !equals(node->op, "linear"))
    return decline(node, "this op", error);
  layer->input = &model->values[index_at(node->inputs, 0)];
  layer->output = &model->values[index_at(node->outputs, 0)];
  if (layer->activation != NULL) return accept_only(node, kNoAttributes, error);
  layer->weight = &model->parameters[index_at(node->variables, 0)];
  if (number(node, "bias") != 0) layer->bias = &model->parameters[index_at(node->variables, 1)];
  return accept_only(node, (const char*[]){"out_features", "bias", NULL}, error);
}

static ThStatus read_loss(const ThNode* theirs, Model* model, ThError* error) {
  ThNode node;
  TH_READ(node, theirs);
  model->classifies = equals(node.op, "cross_entropy");
  if (!model->classifies && !equals(node.op, "mse")) return decline(&node, "this op", error);
  return accept_only(&node, kNoAttributes, error);
}

static ThStatus read_optimizer(const ThNode* theirs, Optimizer* optimizer, ThError* error) {
  ThNode node;
  TH_READ(node, theirs);
  if (equals(node.op, "sgd")) {
    *optimizer = (Optimizer){.slot_count = 1,
                             .slots = {"momentum_buffer"},
                             .nesterov = number(&node, "nesterov") != 0,
                             .momentum = number(&node, "momentum")};
    return accept_only(&node, (const char*[]){"momentum", "nesterov", NULL}, error);
  }
  if (!equals(node.op, "adam")) return decline(&node, "this op", error);
  *optimizer = (Optimizer){.slot_count = 2,
                           .slots = {"exp_avg", "exp_avg_sq"},
                           .is_adam = 1,
                           .beta1 = number(&node, "beta1"),
                           .beta2 = number(&node, "beta2"),
                           .eps = number(&node, "eps")};
  return accept_only(&node, (const char*[]){"beta1", "beta2", "eps", NULL}, error);
}

ThStatus read_model(const ThProgram* theirs, Model* model, ThError* error) {
  ThProgram program;
  TH_READ(program, theirs);
  if (program.inputs.count != 1 || program.targets.count != 1 || program.outputs.count != 1)
    return th_fail(error, TH_UNSUPPORTED, "a model must have one input, target and output");
  *model = (Model){.value_count = program.values.count,
                   .parameter_count = program.variables.count,
                   .layer_count = program.nodes.count,
                   .values = calloc(program.values.count, sizeof(Tensor)),
                   .parameters = calloc(program.variables.count, sizeof(Tensor)),
                   .layers = calloc(program.nodes.count, sizeof(Layer))};
  if (model->values == NULL || model->parameters == NULL || model->layers == NULL)
    return th_fail(error, TH_OUT_OF_MEMORY, "no memory is left");
  for (size_t i = 0; i < model->value_count; ++i) {
    ThValue value;
    TH_READ_AT(value, program.values, i);
    model->values[i] = tensor_of(value.shape);
  }
  for (size_t i = 0; i < model->parameter_count; ++i) {
    ThVariable variable;
    TH_READ_AT(variable, program.variables, i);
    model->parameters[i] = tensor_of(variable.shape);
    model->parameters[i].group = variable.group;
  }
  model->input = &model->values[index_at(program.inputs, 0)];
  model->output = &model->values[index_at(program.outputs, 0)];
  ThStatus status = TH_OK;
  for (size_t i = 0; i < model->layer_count && status == TH_OK; ++i) {
    ThNode node;
    TH_READ_AT(node, program.nodes, i);
    status = read_layer(&node, model, &model->layers[i], error);
  }
  if (status == TH_OK) status = read_loss(program.loss, model, error);
  if (status == TH_OK) status = read_optimizer(program.optimizer, &model->optimizer, error);
  return status;
}

void free_model(Model* model) {
  free(model->values);
  free(model->parameters);
  free(model->layers);
}

ThMemoryEstimate estimate_memory(const Model* model, int64_t max_samples) {
  ThMemoryEstimate estimate = {0};
  for (size_t i = 0; i < model->parameter_count; ++i)
    estimate.parameter_bytes += model->parameters[i].size * sizeof(float);
  estimate.gradient_bytes = estimate.parameter_bytes;
  estimate.optimizer_bytes = model->optimizer.slot_count * estimate.parameter_bytes;
  for (size_t i = 0; i < model->value_count; ++i)
    estimate.activation_bytes += 2 * max_samples * model->values[i].size * sizeof(float);
  return estimate;
}

static float* take(float** memory, int64_t count) {
  *memory += count;
  return *memory - count;
}

void place_tensors(Model* model, int64_t max_samples, float* memory) {
  for (size_t i = 0; i < model->parameter_count; ++i) {
    Tensor* parameter = &model->parameters[i];
    parameter->data = take(&memory, parameter->size);
    parameter->gradient = take(&memory, parameter->size);
    for (int slot = 0; slot < model->optimizer.slot_count; ++slot)
      parameter->slots[slot] = take(&memory, parameter->size);
  }
  for (size_t i = 0; i < model->value_count; ++i) {
    model->values[i].data = take(&memory, max_samples * model->values[i].size);
    model->values[i].gradient = take(&memory, max_samples * model->values[i].size);
  }
}
