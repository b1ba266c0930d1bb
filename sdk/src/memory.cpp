// Walks the step as autograd does: what each op saves stays until that op's backward has run.
#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/torch/memory.hpp>
#include <trainhost/torch/precision.hpp>

#include <algorithm>
#include <set>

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
  if (op == "relu" || op == "tanh" || op == "sigmoid") return {.saves_output = true};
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
  static const std::set<std::string> forgetful{
      "add",       "subtract", "concat",   "flatten",         "reshape",
      "transpose", "pad",      "upsample", "global_avg_pool", "position_embedding"};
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

struct Peak {
  uint64_t activations = 0;
  uint64_t workspace = 0;
};

Peak backward_peak(const sdk::Program& program, const sdk::CompileOptions& options, bool on_gpu,
                   uint64_t parameter_bytes) {
  const std::vector<std::string> precisions =
      layer_precisions(program, options.precision.precision, on_gpu);
  std::vector<uint64_t> bytes(program.values.size());  // 0 for the batch, which is counted apart
  std::vector<int32_t> owners(program.values.size(), -1);
  std::set<int32_t> saved;
  uint64_t saved_bytes = 0;
  uint64_t later_gradients = parameter_bytes;
  Peak peak;
  const auto save = [&](int32_t value) {
    if (saved.insert(owners[value]).second) saved_bytes += bytes[value];
  };
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    const sdk::Node& node = program.nodes[i];
    const int32_t input = node.inputs.at(0);
    const int32_t output = node.outputs.at(0);
    const bool is_view = node.op == "flatten" || node.op == "reshape";
    const bool reduced = precisions[i] != "fp32" && precisions[i] != "tf32";
    const uint64_t elements =
        sdk::element_count(program.values[output].shape) * options.max_samples;
    bytes[output] = is_view ? bytes[input] : elements * (reduced ? 2 : 4);
    owners[output] = is_view ? owners[input] : output;

    uint64_t own_parameters = 0;
    for (const int32_t index : node.variables) {
      const sdk::Variable& variable = program.variables[index];
      if (variable.is_parameter)
        own_parameters += sdk::element_count(variable.shape) * sizeof(float);
    }
    const Footprint needs =
        node.op == "lstm" || node.op == "gru"
            ? recurrent_footprint(program, node, options.max_samples * (reduced ? 2 : 4))
            : footprint(node, bytes[input], bytes[output], elements, on_gpu);
    if (needs.saves_input) save(input);
    if (needs.saves_output) save(output);
    saved_bytes += needs.saves_more + (reduced ? own_parameters / 2 : 0);  // and the cast weights
    const uint64_t workspace = bytes[input] + bytes[output] + needs.temporary + later_gradients;
    if (saved_bytes + workspace > peak.activations + peak.workspace)
      peak = {saved_bytes, workspace};
    later_gradients -= own_parameters;
  }
  return peak;
}

}  // namespace

ThMemoryEstimate estimate_memory(const sdk::Program& program, const sdk::CompileOptions& options,
                                 bool on_gpu) {
  ThMemoryEstimate estimate{};
  for (const sdk::Variable& variable : program.variables) {
    estimate.parameter_bytes += sdk::element_count(variable.shape) * sizeof(float);
  }
  const uint64_t parameters = program.parameter_count() * sizeof(float);
  estimate.gradient_bytes = parameters;
  estimate.optimizer_bytes = parameters * sdk::read_optimizer(program.optimizer).slots.size();

  Peak peak = backward_peak(program, options, on_gpu, parameters);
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
