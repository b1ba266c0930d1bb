#include "session/own_model/fitting.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/log.hpp"
#include "base/random.hpp"
#include "model/rewriting.hpp"
#include "session/own_model/ports.hpp"

namespace trainhost {
namespace {

double first_weight_bound(const sdk::Shape& weight) {
  return std::sqrt(static_cast<double>(weight[0]) /
                   static_cast<double>(sdk::element_count(weight)));
}

// Copies the imported nodes behind the adapter, once for each member of an ensemble.
class ModelFitter {
 public:
  ModelFitter(const ImportedModel& imported, const Config& config, const Dataset& dataset)
      : imported_(imported),
        theirs_(imported.network.program),
        config_(config),
        program_(start_program(dataset.sample_shape, dataset.answers, config)),
        tracer_(program_),
        fitting_{config, dataset, tracer_, result_.notes},
        head_(head_variables(theirs_)) {}

  FittedModel fit() {
    if (config_.replace_head) size_head();
    const std::vector<Traced> inputs =
        cut_inputs(fitting_, tracer_.value(program_.inputs[0]), imported_.inputs);
    std::vector<Traced> ends;
    for (int64_t member = 0; member < config_.ensemble_size; ++member) {
      prefix_ = config_.ensemble_size == 1 ? "" : fmt::format("members.{}.", member);
      add_variables(member);
      ends.push_back(fit_output(fitting_, replay(inputs), imported_.inputs[0].shape));
    }
    tracer_.name_nodes("members");
    program_.outputs = {tracer_.store(tracer_.call("concat", ends))};
    program_.loss.inputs = {program_.outputs[0], program_.targets[0]};
    prune(program_);
    if (sdk::shared_values(program_)[program_.outputs[0]])
      config_.reject("model.path", "the model's output does not depend on its input");
    finish(raised(program_));
    return std::move(result_);
  }

 private:
  [[noreturn]] void reject_head(const std::string& problem) const {
    config_.reject("training.replace_head",
                   problem + "; give the model a new head yourself, and save it again");
  }

  // The head's outputs grow by the factor by which the model's must.
  void size_head() {
    if (head_.empty()) reject_head("the model has no weights");
    const Dataset& dataset = fitting_.dataset;
    const int64_t wanted =
        sdk::element_count(member_output_shape(dataset.sample_shape, dataset.answers, config_));
    const int64_t given = sdk::element_count(theirs_.values[theirs_.outputs[0]].shape);
    const sdk::Variable& weight = theirs_.variables[head_[0]];
    if (weight.shape.size() < 2 || head_.size() > 2 ||
        theirs_.variables[head_.back()].shape[0] != weight.shape[0] ||
        theirs_.variables[head_.back()].shape.size() > (head_.size() == 1 ? 4 : 1))
      reject_head(fmt::format("the last layer, with {}, is no plain linear one", weight.name));
    const auto users = std::ranges::count_if(theirs_.nodes, [&](const sdk::Node& node) {
      return std::ranges::count(node.variables, static_cast<int32_t>(head_[0])) > 0;
    });
    if (users > 1) reject_head(fmt::format("other layers also use {}", weight.name));
    old_width_ = weight.shape[0];
    if (wanted * old_width_ % given != 0) {
      reject_head(fmt::format("no size of {} turns the model's {} outputs into {}", weight.name,
                              given, wanted));
    }
    new_width_ = wanted * old_width_ / given;
    result_.notes.push_back(
        fmt::format("{} starts anew, with {} outputs", weight.name, new_width_));
  }

  // Members that started alike would learn alike. Shuffling a tensor draws it again from its own
  // distribution; of weights that may be trained, only the head's are shuffled.
  void add_variables(int64_t member) {
    first_variable_ = static_cast<int32_t>(program_.variables.size());
    const bool keeps_backbone = member > 0 && may_be_trained(imported_);
    for (size_t i = 0; i < theirs_.variables.size(); ++i) {
      sdk::Variable variable = theirs_.variables[i];
      std::vector<float> values = imported_.network.weights[i];
      const bool is_head = std::ranges::count(head_, i) > 0;
      Random random(config_.seed, Random::Purpose::weights, program_.variables.size());
      if (is_head && config_.replace_head) {
        variable.shape[0] = new_width_;
        variable.is_frozen = false;
        const double bound = first_weight_bound(theirs_.variables[head_[0]].shape);
        values.resize(sdk::element_count(variable.shape));
        for (float& value : values) value = static_cast<float>(random.uniform(-bound, bound));
      } else if (member > 0 && variable.is_parameter && !variable.is_frozen &&
                 (is_head || !keeps_backbone)) {
        random.shuffle(std::span(values));
      }
      variable.name = prefix_ + variable.name;
      program_.variables.push_back(std::move(variable));
      weights_.push_back(std::move(values));
    }
  }

  Traced replay(const std::vector<Traced>& inputs) {
    std::vector<Traced> values(theirs_.values.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      values[theirs_.inputs[i]] =
          Tracer::reshape(inputs[i], theirs_.values[theirs_.inputs[i]].shape);
    for (sdk::Node node : theirs_.nodes) {
      const int32_t output = node.outputs[0];
      std::vector<Traced> operands;
      bool is_resized = false;
      for (const int32_t input : node.inputs) {
        operands.push_back(values[input]);
        is_resized = is_resized || values[input].shape != theirs_.values[input].shape;
      }
      for (int32_t& index : node.variables) {
        const sdk::Shape& before = theirs_.variables[index].shape;
        index += first_variable_;
        is_resized = is_resized || program_.variables[index].shape != before;
      }
      tracer_.name_nodes(node.name = prefix_ + node.name);
      values[output] = is_resized ? resized(std::move(node), std::move(operands))
                                  : copied(std::move(node), operands, theirs_.values[output].shape);
    }
    return values[theirs_.outputs[0]];
  }

  Traced copied(sdk::Node node, const std::vector<Traced>& inputs, const sdk::Shape& shape) {
    if (node.op == "reshape" || node.op == "flatten") return Tracer::reshape(inputs[0], shape);
    // These may undo what the adapter did.
    if (node.op == "transpose")
      return tracer_.call("permute", inputs, {{"order", sdk::Shape{1, 0}}});
    if (node.op == "permute" || node.op == "slice")
      return tracer_.call(node.op, inputs, std::move(node.attributes));
    for (size_t i = 0; i < inputs.size(); ++i) node.inputs[i] = tracer_.store(inputs[i]);
    return tracer_.add(std::move(node), shape);
  }

  // The new head, or a node after it.
  Traced resized(sdk::Node node, std::vector<Traced> operands) try {
    if (node.op == "variable") return tracer_.variable(node.variables[0]);
    if (node.op == "reshape") {
      sdk::Shape shape = std::get<sdk::Shape>(node.attributes.at("shape"));
      const bool is_clear = std::ranges::count(shape, old_width_) == 1;
      if (!is_clear && squeezed(shape).size() > 1) throw TraceError("it has sizes of its own");
      *(is_clear ? std::ranges::find(shape, old_width_) : std::ranges::max_element(shape)) = -1;
      return Tracer::reshape(operands[0], shape);
    }
    if (node.op == "slice") throw TraceError("it takes fixed positions");
    for (const int32_t index : node.variables) operands.push_back(tracer_.variable(index));
    for (const char* size : {"out_features", "out_channels"}) {
      if (node.attributes.contains(size)) node.attributes[size] = sdk::Shape{new_width_};
    }
    return tracer_.call(node.op, std::move(operands), std::move(node.attributes));
  } catch (const TraceError& error) {
    reject_head(fmt::format("layer {} does not suit a head of {} outputs, since {}", node.name,
                            new_width_, error.what()));
  }

  // Drops the variables that no node uses.
  void finish(sdk::Program program) {
    std::vector<int32_t> places(program.variables.size(), -1);
    for (const sdk::Node& node : program.nodes) {
      for (const int32_t index : node.variables) places[index] = 0;
    }
    std::vector<sdk::Variable> used;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0) continue;
      places[i] = static_cast<int32_t>(used.size());
      used.push_back(std::move(program.variables[i]));
      result_.weights.push_back(std::move(weights_[i]));
    }
    program.variables = std::move(used);
    for (sdk::Node& node : program.nodes) {
      for (int32_t& index : node.variables) index = places[index];
    }
    if (std::ranges::none_of(program.variables, [](const sdk::Variable& variable) {
          return variable.is_parameter && !variable.is_frozen;
        })) {
      config_.reject("model.path",
                     "the model has no weight that may learn; save it with some that do, or set "
                     "training.replace_head: true");
    }
    result_.model = adopt_program(std::move(program), config_);
    // The review of a target sizes the export with weights from these.
    for (const sdk::Variable& variable : result_.model.program.variables)
      result_.model.initializers.push_back(variable.is_parameter ? Initializer{0, 0.1}
                                                                 : Initializer{1, 0});
    std::set<std::string> seen;
    std::erase_if(result_.notes,
                  [&](const std::string& note) { return !seen.insert(note).second; });
  }

  const ImportedModel& imported_;
  const sdk::Program& theirs_;
  const Config& config_;
  FittedModel result_;
  sdk::Program program_;
  Weights weights_;
  Tracer tracer_;
  Fitting fitting_;
  std::vector<size_t> head_;  // among their variables
  int64_t old_width_ = 0;     // of a head that is replaced
  int64_t new_width_ = 0;
  std::string prefix_;  // these two are the current member's
  int32_t first_variable_ = 0;
};

// Initializers fill norms and many biases with one number, and training leaves none of them so. A
// new head on trained layers has only a few.
bool has_unlearned_vectors(const Network& network) {
  int64_t vectors = 0;
  int64_t filled = 0;
  for (size_t i = 0; i < network.weights.size(); ++i) {
    const sdk::Variable& variable = network.program.variables[i];
    const std::vector<float>& values = network.weights[i];
    if (!variable.is_parameter || variable.shape.size() > 1 || values.size() < 2) continue;
    const bool is_filled = std::ranges::count(values, values[0]) == std::ssize(values);
    if (is_filled && variable.is_frozen) continue;
    ++vectors;
    filled += is_filled ? 1 : 0;
  }
  return 3 * filled > vectors;
}

double root_mean_square(std::span<const float> values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

}  // namespace

FittedModel fit_model(const ImportedModel& imported, const Config& config,
                      const Dataset& dataset) try {
  return ModelFitter(imported, config, dataset).fit();
} catch (const TraceError& error) {
  config.reject("model.path",
                fmt::format("the model cannot be fitted to this data: {}", error.what()));
}

bool may_be_trained(const ImportedModel& imported) {
  const Network& network = imported.network;
  if (has_unlearned_vectors(network)) return false;
  const sdk::Program program = raised(network.program);
  return std::ranges::any_of(program.nodes, [&](const sdk::Node& node) {
    if (node.op != "linear" && node.op != "conv1d" && node.op != "conv2d") return false;
    const double bound = 1.001 * first_weight_bound(program.variables[node.variables[0]].shape);
    return std::ranges::any_of(network.variable(node, 0),
                               [&](float weight) { return std::abs(weight) > bound; });
  });
}

bool has_time_last(const sdk::Program& fitted, const Config& config, const Dataset& dataset) {
  if (dataset.arrays == ArrayKind::none || !config.choices.contains("dataset.channels_last"))
    return true;
  static const std::set<std::string> along_time{"conv1d", "convolution", "lstm", "gru"};
  static const std::set<std::string> across{"permute", "transpose", "reshape",
                                            "flatten", "linear",    "matmul"};
  const std::vector<bool> shared = sdk::shared_values(fitted);
  const auto first = std::ranges::find_if(fitted.nodes, [&](const sdk::Node& node) {
    return !shared[node.outputs[0]] && (along_time.contains(node.op) || across.contains(node.op));
  });
  return first != fitted.nodes.end() && along_time.contains(first->op);
}

void warn_of_units(const ImportedModel& imported, const Config& config, const Dataset& dataset) {
  constexpr size_t kMostSamples = 64;
  constexpr double kFar = 20;
  if (!config.choices.contains("dataset.normalize") || dataset.normalize != "none" ||
      config.skip_train || config.training_epochs == 0)
    return;
  std::vector<float> inputs;
  std::vector<float> targets;
  const size_t size = sdk::element_count(dataset.sample_shape);
  const std::vector<Window>& windows = dataset.training;
  for (size_t i = 0; i < windows.size(); i += 1 + (windows.size() / kMostSamples)) {
    int64_t label = 0;
    inputs.resize(inputs.size() + size);
    dataset.gather({&windows[i], 1}, &inputs[inputs.size() - size], &label);
    if (config.task.predicts_values())
      std::ranges::copy(dataset.targets_of(windows[i]), std::back_inserter(targets));
  }
  if (std::ranges::any_of(imported.inputs, &ImportedModel::Input::is_integer)) inputs.clear();
  for (const auto& [name, values] :
       {std::pair{"inputs", &inputs}, std::pair{"targets", &targets}}) {
    const double usual = values->empty() ? 1 : root_mean_square(*values);
    if (usual == 0 || (usual < kFar && usual > 1 / kFar)) continue;
    logger().warn(
        "the model gets its {} in the data's own units, where they are about {:.2g} in size; "
        "unless "
        "it was made for those, set dataset.normalize: zscore, and else none",
        name, usual);
    return;
  }
}

}  // namespace trainhost
