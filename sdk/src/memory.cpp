// Walks the step as autograd does: what each op saves stays until that op's backward has run.
#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/torch/memory.hpp>
#include <trainhost/torch/precision.hpp>

#include <algorithm>
#include <set>
#include <utility>

namespace trainhost::kit {
namespace {

// What LibTorch's libraries take once they have run: their code, caches and workspaces.
constexpr uint64_t kCpuLibraryBytes = uint64_t{32} << 20U;
constexpr uint64_t kGpuLibraryBytes = uint64_t{256} << 20U;

struct Footprint {
  bool saves_input = false;
  bool saves_output = false;
  uint64_t saves_more = 0;
  uint64_t temporary = 0;  // during its backward, besides the gradients of its input and output
};

// `in` and `out` are bytes, and `elements` counts the output's.
Footprint footprint(const sdk::Node& node, uint64_t in, uint64_t out, uint64_t elements,
                    bool on_gpu) {
  const std::string& op = node.op;
  static const std::set<std::string_view> by_output{"exp",     "relu", "sigmoid",
                                                    "softmax", "sqrt", "tanh"};
  if (by_output.contains(op)) return {.saves_output = true};
  if (op == "amax") return {.saves_input = true, .saves_output = true, .temporary = in};
  // Their gradients take several steps.
  if (op == "divide" || op == "erf") return {.saves_input = true, .temporary = 2 * out};
  if (op == "scaled_dot_product_attention") return {.saves_input = true, .saves_output = true};
  if (op.starts_with("max_pool"))
    return {.saves_input = true, .saves_more = elements * sizeof(int64_t)};
  // The generator's two int64 tensors, which are gone before the output exists.
  if (op == "fake_quantize") return {.saves_more = out / 4, .temporary = 6 * out};
  if (op == "dropout")
    return {.saves_more = elements, .temporary = (2 * elements * sizeof(int64_t)) - out};
  // Queries, keys, values and their mixture.
  if (op == "attention") return {.saves_input = true, .saves_more = 4 * out, .temporary = 6 * out};
  // oneDNN and cuDNN reorder each operand into a layout of their own.
  if (op.starts_with("conv"))
    return {.saves_input = true, .temporary = in + (on_gpu ? out : std::max(in, out))};
  static const std::set<std::string> forgetful{"add",
                                               "subtract",
                                               "concat",
                                               "flatten",
                                               "reshape",
                                               "transpose",
                                               "pad",
                                               "upsample",
                                               "global_avg_pool",
                                               "position_embedding",
                                               "plus",
                                               "minus",
                                               "sum",
                                               "mean",
                                               "batch_mean",
                                               "permute",
                                               "slice",
                                               "constant_pad"};
  return {.saves_input = !forgetful.contains(op)};
}

// Every step of every layer and direction keeps its gates and states. `samples` is in bytes: the
// batch's size times an element's.
Footprint recurrent_footprint(const sdk::Program& program, const sdk::Node& node,
                              uint64_t samples) {
  const sdk::Shape& input = program.input_of(node).shape;
  const uint64_t states = samples * input[1] * node.integer("hidden_size");
  const uint64_t passes = node.variables.size() / 4;
  const uint64_t stacked = passes - 1 - node.integer("bidirectional");  // a layer's input
  return {.saves_more = (samples * sdk::element_count(input)) +
                        (states * ((passes * (node.op == "lstm" ? 7 : 8)) + stacked)),
          .temporary = states * 8};  // the gates' gradients, by step and then stacked
}

// A sample's scores, if attention has to hold them: ATen's kernels take no mask or dropout of ours.
uint64_t scores_by_steps(const sdk::Program& program, const sdk::Node& node) {
  const sdk::Shape& output = program.output_of(node).shape;
  if (node.op == "attention" && sdk::draws(node))
    return node.integer("num_heads") * output[0] * output[0];
  if (node.op != "scaled_dot_product_attention" || (!sdk::draws(node) && node.inputs.size() < 4))
    return 0;
  const sdk::Shape& key = program.values[node.inputs[1]].shape;
  return sdk::element_count(output) / output.back() * key[key.size() - 2];
}

struct Peak {
  uint64_t activations = 0;
  uint64_t workspace = 0;
};

class Walk {
 public:
  Walk(const sdk::Program& program, const sdk::CompileOptions& options, bool on_gpu)
      : program_(program),
        samples_(options.max_samples),
        on_gpu_(on_gpu),
        precisions_(layer_precisions(program, options.precision.precision, on_gpu)),
        values_(program.values.size()),
        is_used_(program.variables.size()) {
    for (const int32_t input : program.inputs) values_[input].samples = samples_;
    for (const sdk::Node& node : program.nodes) {
      for (const int32_t input : node.inputs) ++values_[input].readers;
    }
  }

  Peak backward_peak(uint64_t parameter_bytes) {
    uint64_t later_gradients = parameter_bytes;
    Peak peak;
    for (size_t i = 0; i < program_.nodes.size(); ++i) {
      const sdk::Node& node = program_.nodes[i];
      const bool reduced = precisions_[i] != "fp32" && precisions_[i] != "tf32";
      const uint64_t own_parameters = first_used_bytes(node);
      const Tensor& output = define(node, reduced);
      uint64_t operands = 0;
      for (const int32_t index : node.inputs) {
        Tensor& input = values_[index];
        operands += input.bytes;
        if (--input.readers == 0) open_bytes_ -= std::exchange(input.open_bytes, 0);
      }
      const Footprint needs = footprint_of(node, reduced);
      if (output.has_gradient) save_for_backward(node, needs, reduced);
      if (reduced) saved_bytes_ += own_parameters / 2;  // the cast weights
      // An operand's gradient is made anew, and then added to the one that waits.
      const uint64_t workspace = operands + open_bytes_ + needs.temporary + later_gradients;
      if (saved_bytes_ + workspace > peak.activations + peak.workspace)
        peak = {saved_bytes_, workspace};
      later_gradients -= own_parameters;
    }
    return peak;
  }

 private:
  struct Tensor {
    uint64_t samples = 1;     // 1 where all have the same
    uint64_t bytes = 0;       // 0 for the batch, which is counted apart
    uint64_t open_bytes = 0;  // while a later node reads it, it or its gradient is kept
    int32_t owner = -1;       // of its memory, which for a view is another value's
    int readers = 0;
    bool is_reduced = false;
    bool has_gradient = false;
    bool is_saved = false;
  };

  uint64_t elements_of(int32_t value) const {
    return values_[value].samples * sdk::element_count(program_.values[value].shape);
  }

  uint64_t first_used_bytes(const sdk::Node& node) {
    uint64_t bytes = 0;
    for (const int32_t index : node.variables) {
      const sdk::Variable& variable = program_.variables[index];
      if (variable.is_parameter && !is_used_[index])
        bytes += sdk::element_count(variable.shape) * sizeof(float);
      is_used_[index] = true;
    }
    return bytes;
  }

  const Tensor& define(const sdk::Node& node, bool reduced) {
    static const std::set<std::string_view> views{"detach", "flatten", "permute", "reshape",
                                                  "slice"};
    const int32_t index = node.outputs.at(0);
    Tensor& output = values_[index];
    output.is_reduced = reduced;
    for (const int32_t input : node.inputs) {
      output.samples = std::max(output.samples, values_[input].samples);
      output.has_gradient = output.has_gradient || values_[input].has_gradient;
    }
    for (const int32_t variable : node.variables)
      output.has_gradient = output.has_gradient || program_.variables[variable].is_parameter;
    output.has_gradient = output.has_gradient && sdk::passes_gradient(node);
    if (!sdk::keeps_shared(node)) output.samples = node.op == "batch_mean" ? 1 : samples_;
    if (node.inputs.empty()) return output;
    output.owner = views.contains(node.op) ? values_[node.inputs[0]].owner : index;
    if (output.owner < 0) return output;
    output.open_bytes = output.bytes = elements_of(index) * (reduced ? 2 : 4);
    open_bytes_ += output.bytes;
    return output;
  }

  Footprint footprint_of(const sdk::Node& node, bool reduced) const {
    if (node.inputs.empty()) return {};
    const Tensor& output = values_[node.outputs[0]];
    if (node.op == "lstm" || node.op == "gru")
      return recurrent_footprint(program_, node, output.samples * (reduced ? 2 : 4));
    if (node.op == "where") return {.saves_more = elements_of(node.inputs[0])};
    if (node.op == "gather") {
      // The table is laid out by rows, and so is the result before its last copy.
      return {.saves_more = elements_of(node.inputs[1]) * sizeof(int64_t),
              .temporary = values_[node.inputs[0]].bytes + output.bytes};
    }
    Footprint needs = footprint(node, values_[node.inputs[0]].bytes, output.bytes,
                                elements_of(node.outputs[0]), on_gpu_);
    const uint64_t scores = output.samples * scores_by_steps(program_, node);
    needs.saves_more += scores * (sdk::draws(node) ? 9 : 4);
    needs.temporary += scores * (sdk::draws(node) ? 12 : 8);
    return needs;
  }

  void save_for_backward(const sdk::Node& node, const Footprint& needs, bool reduced) {
    saved_bytes_ += needs.saves_more;
    if (needs.saves_output) save(node.outputs[0]);
    for (size_t k = 0; needs.saves_input && k < node.inputs.size(); ++k) {
      // A factor is needed only for the other's gradient.
      const bool is_factor =
          node.op == "multiply" || node.op == "matmul" || (node.op == "divide" && k == 0);
      if (is_factor && !values_[node.inputs[1 - k]].has_gradient) continue;
      const Tensor& input = values_[node.inputs[k]];
      if (input.is_reduced && !reduced) {
        saved_bytes_ += 2 * input.bytes;  // its copy in fp32
      } else {
        save(node.inputs[k]);
      }
    }
  }

  void save(int32_t value) {
    if (values_[value].owner < 0) return;
    Tensor& owner = values_[values_[value].owner];
    if (!std::exchange(owner.is_saved, true)) saved_bytes_ += owner.bytes;
  }

  const sdk::Program& program_;
  uint64_t samples_;
  bool on_gpu_;
  std::vector<std::string> precisions_;
  std::vector<Tensor> values_;
  std::vector<bool> is_used_;  // by variable
  uint64_t saved_bytes_ = 0;
  uint64_t open_bytes_ = 0;
};

}  // namespace

ThMemoryEstimate estimate_memory(const sdk::Program& program, const sdk::CompileOptions& options,
                                 bool on_gpu) {
  ThMemoryEstimate estimate{};
  for (const sdk::Variable& variable : program.variables) {
    estimate.parameter_bytes += sdk::element_count(variable.shape) * sizeof(float);
  }
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "constant")
      estimate.parameter_bytes += node.reals("values").size() * sizeof(float);
  }
  const uint64_t parameters = program.parameter_count() * sizeof(float);
  estimate.gradient_bytes = parameters;
  estimate.optimizer_bytes = parameters * sdk::read_optimizer(program.optimizer).slots.size();

  Peak peak = Walk(program, options, on_gpu).backward_peak(parameters);
  // After the backward pass, the new gradients are joined into one tensor.
  if (peak.activations + peak.workspace < 2 * parameters) peak = {0, 2 * parameters};
  uint64_t batch = 0;
  for (const std::vector<int32_t>* values : {&program.inputs, &program.targets}) {
    for (const int32_t value : *values) {
      batch +=
          sdk::element_count(program.values[value].shape) * options.max_samples * sizeof(float);
    }
  }
  estimate.activation_bytes = peak.activations + (batch * (on_gpu ? 4 : 1));  // with staged copies
  estimate.workspace_bytes = peak.workspace + (on_gpu ? kGpuLibraryBytes : kCpuLibraryBytes);
  return estimate;
}

}  // namespace trainhost::kit
