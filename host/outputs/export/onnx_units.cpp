// The nodes around a network that make model.onnx take and give the data's own units.
#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "config/yaml.hpp"
#include "data/features/frame_chain.hpp"
#include "model/model.hpp"
#include "outputs/export/onnx.hpp"
#include "outputs/export/onnx_nodes.hpp"

namespace trainhost {
namespace {

// All that is subtracted from a channel and divided into it, from the file to the network. Takes
// those of the config's keys that it has folded in out of `config`.
Scaling whole_input_scaling(InferenceSettings& config, const Fitted& fitted) {
  Scaling whole{std::vector(fitted.channels, 0.0), std::vector(fitted.channels, 1.0)};
  if (fitted.input_kind == "image") {
    for (int64_t i = 0; i < fitted.channels; ++i) {
      whole.offset[i] = 255 * config.image_mean[i % config.image_mean.size()];
      whole.scale[i] = 255 * config.image_scale[i % config.image_scale.size()];
    }
    config.image_mean.clear();
    config.image_scale.clear();
    config.set(feature_key("image_mean"), "0");
    config.set(feature_key("image_scale"), yaml_real(1.0 / 255));
  } else if (!has_frame_transforms(config) && !config.synthetic) {
    std::ranges::fill(whole.scale, config.scale);
    config.set(feature_key("scale"), "1");
  }
  for (size_t i = 0; i < fitted.input_scaling.scale.size(); ++i) {
    whole.offset[i] += whole.scale[i] * fitted.input_scaling.offset[i];
    whole.scale[i] *= fitted.input_scaling.scale[i];
  }
  return whole;
}

std::string scaled_input(UnitNodes& out, const Scaling& scaling, const sdk::Shape& shape) {
  const int64_t channels = std::ssize(scaling.scale);
  if (std::ranges::count(scaling.offset, 0) + std::ranges::count(scaling.scale, 1) == 2 * channels)
    return "input";
  // An offset in two floats, since a counter's has more digits than one holds.
  std::vector<double> rest = scaling.offset;
  for (double& value : rest) value -= static_cast<float>(value);
  std::string x = out.reshape("input", {channels, sdk::element_count(shape) / channels});
  x = out.op("Sub", {x, out.reals({channels, 1}, scaling.offset)});
  x = out.op("Sub", {x, out.reals({channels, 1}, rest)});
  return out.reshape(out.op("Div", {x, out.reals({channels, 1}, scaling.scale)}), shape);
}

std::string standardized(UnitNodes& out, std::string x, int64_t channels, const sdk::Shape& shape) {
  const int64_t size = sdk::element_count(shape);
  const int64_t parts = size == channels ? 1 : channels;
  x = out.reshape(x, {parts, size / parts});
  const std::string axis = out.integers({2});
  // Values are taken relative to the first, so that a constant channel becomes exact zeros.
  x = out.op("Sub", {x, out.op("Slice", {x, out.integers({0}), out.integers({1}), axis})});
  x = out.op("Sub", {x, out.op("ReduceMean", {x, axis})});
  const std::string deviation =
      out.op("Sqrt", {out.op("ReduceMean", {out.op("Mul", {x, x}), axis})});
  return out.reshape(out.op("Div", {x, out.op("Max", {deviation, out.real(1e-30)})}), shape);
}

// The number whose softplus plus kLeastVariance is `factors` times that of z.
std::string rescaled_variance(UnitNodes& out, const std::string& z, const std::string& factors) {
  const std::string least = out.real(kLeastVariance);
  std::string v = out.op("Mul", {out.op("Add", {out.op("Softplus", {z}), least}), factors});
  v = out.op("Max", {out.op("Sub", {v, least}), out.real(1e-20)});
  // 1 - exp(-v), in a form that keeps its digits for a small v.
  const std::string rise =
      out.op("Mul", {out.op("Tanh", {out.op("Mul", {v, out.real(0.5)})}),
                     out.op("Add", {out.op("Exp", {out.op("Neg", {v})}), out.real(1)})});
  return out.op("Add", {v, out.op("Log", {rise})});
}

std::string restored_targets(UnitNodes& out, const std::string& y, const InferenceSettings& config,
                             const Scaling& scaling, int64_t size) {
  const bool is_gaussian = config.loss_op() == "gaussian_nll";
  const int64_t answers = size / config.ensemble_size / 2;
  std::vector<double> scales(size);
  std::vector<double> offsets(size);
  std::vector<double> squares(size);
  std::vector<double> is_variance(size);
  for (int64_t i = 0; i < size; ++i) {
    const size_t target = i % scaling.scale.size();
    squares[i] = scaling.scale[target] * scaling.scale[target];
    is_variance[i] = is_gaussian && i / answers % 2 == 1 ? 1 : 0;
    scales[i] = (1 - is_variance[i]) * scaling.scale[target];
    offsets[i] = (1 - is_variance[i]) * scaling.offset[target];
  }
  std::string values =
      out.op("Add", {out.op("Mul", {y, out.reals({size}, scales)}), out.reals({size}, offsets)});
  if (!is_gaussian) return values;
  const std::string variances = rescaled_variance(out, y, out.reals({size}, squares));
  return out.op("Add", {values, out.op("Mul", {variances, out.reals({size}, is_variance)})});
}

// The output minus the input is then the error that the score and the threshold are of.
// Where the network's input is not like the graph's, the output is that error itself.
std::string shifted_reconstruction(UnitNodes& out, const std::string& y, const std::string& x,
                                   const onnx_graph::Graph& graph, bool is_like_input) {
  const int64_t size = sdk::element_count(graph.input_shape);
  const std::string members = out.reshape(y, {sdk::element_count(graph.output_shape) / size, size});
  const std::string error = out.op("Sub", {members, out.reshape(x, {1, size})});
  if (!is_like_input) return out.reshape(error, graph.output_shape);
  return out.reshape(out.op("Add", {error, out.reshape("input", {1, size})}), graph.output_shape);
}

void describe_identity(onnx_graph::Graph& graph, const InferenceSettings& config) {
  std::string& text = graph.metadata.at("trainhost.preprocessing");
  Json preprocessing = Json::parse(text);
  for (const char* name : {"input_scaling", "target_scaling"}) {
    Json& scaling = preprocessing.at(name);
    if (scaling.is_null()) continue;
    for (Json& offset : scaling.at("offset")) offset = 0.0;
    for (Json& scale : scaling.at("scale")) scale = 1.0;
  }
  preprocessing["normalize"] = "none";
  preprocessing["features"] = config.resolved_section(kFeatureSection);
  preprocessing.erase("usual_answers");
  text = json_text(preprocessing);
}

}  // namespace

void use_own_units(onnx_graph::Graph& graph, InferenceSettings config, const Fitted& fitted) {
  UnitNodes out(graph);
  const double scale = config.scale;
  const Scaling scaling = whole_input_scaling(config, fitted);
  std::string x = fitted.encoding.empty() ? scaled_input(out, scaling, graph.input_shape)
                                          : encoded_columns(out, graph, fitted, scaling, scale);
  if (fitted.normalize == "per_sample")
    x = standardized(out, x, fitted.channels, graph.input_shape);
  for (onnx_graph::Node& node : graph.nodes) {
    std::ranges::replace(node.inputs, std::string("input"), x);
    out.nodes.push_back(std::move(node));
  }
  onnx_graph::Node last = out.nodes.back();  // which names the output
  out.nodes.pop_back();
  std::string& y = last.inputs[0];
  if (config.task.reconstructs() && x != "input")
    y = shifted_reconstruction(
        out, y, x, graph,
        !expands(fitted.encoding) && std::ranges::none_of(fitted.encoding, &ColumnCode::is_wide));
  if (!fitted.target_scaling.scale.empty())
    y = restored_targets(out, y, config, fitted.target_scaling,
                         sdk::element_count(graph.output_shape));
  out.nodes.push_back(last);
  graph.nodes = std::move(out.nodes);
  describe_identity(graph, config);
}

}  // namespace trainhost
