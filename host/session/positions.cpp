#include "session/positions.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "session/own_model/ports.hpp"

namespace trainhost {
namespace {

// An element that is a weighted sum of the sample's, plus a number.
struct LinearForm {
  std::vector<std::pair<int64_t, double>> terms{};
  double offset = 0;

  void add(const LinearForm& other) {
    terms.insert(terms.end(), other.terms.begin(), other.terms.end());
    offset += other.offset;
  }
};

// One for each element of a value. Empty where the value is not of that kind.
using LinearForms = std::vector<LinearForm>;

// Calls take(element, place) for each element of `shape`, with its place by `strides`.
void walk(const sdk::Shape& shape, const sdk::Shape& strides, const auto& take) {
  for (int64_t element = 0; element < sdk::element_count(shape); ++element) {
    int64_t place = 0;
    int64_t rest = element;
    for (size_t dim = shape.size(); dim-- > 0; rest /= shape[dim])
      place += (rest % shape[dim]) * strides[dim];
    take(element, place);
  }
}

LinearForms forms_of(const sdk::Program& program, const sdk::Node& node,
                     const std::map<int32_t, LinearForms>& known) {
  const std::string& op = node.op;
  const sdk::Shape& shape = program.output_of(node).shape;
  if (op == "variable" ||
      !std::ranges::all_of(node.inputs, [&](int32_t input) { return !known.at(input).empty(); }))
    return {};
  LinearForms forms(sdk::element_count(shape));
  if (op == "constant") {
    const std::span<const double> values = node.reals("values");
    for (size_t i = 0; i < forms.size(); ++i) forms[i].offset = values[i % values.size()];
    return forms;
  }
  const LinearForms& first = known.at(node.inputs[0]);
  const sdk::Shape& input = program.input_of(node).shape;
  const sdk::Shape strides = sdk::broadcast_strides(input, input);
  const auto copy = [&](const sdk::Shape& steps, int64_t start) {
    walk(shape, steps, [&](int64_t to, int64_t from) { forms[to] = first[start + from]; });
  };
  if (op == "reshape" || op == "flatten" || op == "detach" ||
      (op == "round" && node.name.starts_with(kInputNodes))) {
    forms = first;
  } else if (op == "permute" || op == "transpose") {
    sdk::Shape steps{strides.rbegin(), strides.rend()};
    for (size_t i = 0; op == "permute" && i < steps.size(); ++i)
      steps[i] = strides[node.integers("order")[i]];
    copy(steps, 0);
  } else if (op == "slice") {
    sdk::Shape steps = strides;
    steps[node.integer("dim")] *= node.integer("step");
    copy(steps, node.integer("start") * strides[node.integer("dim")]);
  } else if (op == "concat") {
    forms.clear();
    const int64_t outer = sdk::around_dim(shape, node.integer("dim")).outer;
    for (int64_t row = 0; row < outer; ++row) {
      for (const int32_t part : node.inputs) {
        const int64_t width = std::ssize(known.at(part)) / outer;
        std::copy_n(known.at(part).begin() + (row * width), width, std::back_inserter(forms));
      }
    }
  } else if (op == "sum") {
    walk(input, sdk::broadcast_strides(shape, input),
         [&](int64_t from, int64_t to) { forms[to].add(first[from]); });
  } else if (op == "plus" || op == "minus" || op == "multiply") {
    const LinearForms& second = known.at(node.inputs[1]);
    if (std::ranges::any_of(second, [](const LinearForm& form) { return !form.terms.empty(); }))
      return {};
    copy(sdk::broadcast_strides(input, shape), 0);
    walk(shape, sdk::broadcast_strides(program.values[node.inputs[1]].shape, shape),
         [&](int64_t to, int64_t from) {
           const double number = second[from].offset;
           LinearForm& form = forms[to];
           if (op != "multiply") {
             form.offset += op == "plus" ? number : -number;
             return;
           }
           form.offset *= number;
           for (auto& term : form.terms) term.second *= number;
         });
  } else {
    return {};
  }
  return forms;
}

struct Lookup {
  const sdk::Node* node;
  int64_t rows;
  LinearForms positions;
};

// Those whose positions come straight from the sample.
std::vector<Lookup> find_lookups(const sdk::Program& program) {
  const auto positions_of = [](const sdk::Node& node) {
    return node.op == "gather" ? node.inputs[1] : (node.op == "embedding" ? node.inputs[0] : -1);
  };
  const std::vector<bool> shared = sdk::shared_values(program);
  std::map<int32_t, LinearForms> forms;
  for (const sdk::Node& node : std::views::reverse(program.nodes)) {
    if (const int32_t value = positions_of(node); value >= 0 && !shared[value]) forms[value];
    if (!forms.contains(node.outputs[0])) continue;
    for (const int32_t input : node.inputs) forms[input];
  }
  if (const int32_t input = program.inputs[0]; forms.contains(input)) {
    for (int64_t i = 0; i < sdk::element_count(program.values[input].shape); ++i)
      forms[input].push_back({{{i, 1.0}}});
  }
  std::vector<Lookup> lookups;
  for (const sdk::Node& node : program.nodes) {
    if (forms.contains(node.outputs[0])) forms[node.outputs[0]] = forms_of(program, node, forms);
    const int32_t value = positions_of(node);
    if (value < 0 || shared[value] || forms.at(value).empty()) continue;
    lookups.push_back({&node,
                       node.op == "gather" ? program.input_of(node).shape[node.integer("dim")]
                                           : program.variables[node.variables[0]].shape[0],
                       forms.at(value)});
  }
  return lookups;
}

// "a.csv: the sample from row 12 (counted from 0)"
std::string place_of_sample(const Dataset& dataset, const Window& window) {
  const Provenance& provenance = dataset.provenance;
  const auto at = [&](uint32_t source, int64_t row) {
    return fmt::format("{}: the sample at row {} (from 0)", dataset.sources.at(source).name, row);
  };
  if (const Origin* origin = provenance.find(window.offset)) return at(origin->source, origin->row);
  const size_t index = &window - dataset.training.data();
  const size_t pieces = std::ranges::count(provenance.placements, 0U, &Placement::split);
  if (pieces == dataset.training.size())
    return at(provenance.placements[index].source, provenance.placements[index].first.row);
  return fmt::format("training sample {} (from 0)", index);
}

[[noreturn]] void reject_position(const Dataset& dataset, const Window& window,
                                  const Lookup& lookup, int64_t element, double position) {
  const int64_t channel =
      dataset.encoding.empty()
          ? element / (sdk::element_count(dataset.sample_shape) / dataset.channels)
          : channels_of_inputs(dataset.encoding)[element];
  const bool is_category =
      !dataset.encoding.empty() && dataset.encoding[channel].kind == ColumnKind::category;
  reject("{} has {} {:g} in column {}, but layer {} takes whole numbers from 0 to {}; {}",
         place_of_sample(dataset, window), is_category ? "the category of number" : "the number",
         position,
         dataset.channel_names.empty() ? std::to_string(channel)
                                       : quote(dataset.channel_names[channel]),
         lookup.node->name, lookup.rows - 1,
         is_category
             ? "give it a row for each category, and one for those that training has not seen"
             : "correct the data, or check model.inputs and dataset.normalize");
}

}  // namespace

bool check_positions(const sdk::Program& program, const Dataset& dataset) {
  const std::vector<Lookup> lookups = find_lookups(program);
  if (lookups.empty()) return false;
  std::vector<float> sample(sdk::element_count(dataset.sample_shape));
  const auto check = [&](const Window& window, const Lookup& lookup) {
    for (const LinearForm& form : lookup.positions) {
      double position = form.offset;
      for (const auto& [element, factor] : form.terms) position += factor * sample[element];
      // Undoing a normalisation leaves a float's rounding.
      const double whole = std::round(position);
      const auto rows = static_cast<double>(lookup.rows);
      const bool is_whole = std::abs(position - whole) <= 1e-3 + (1e-6 * rows);
      const bool is_row = is_whole && whole >= 0 && whole < rows;
      if (!form.terms.empty() && !is_row)
        reject_position(dataset, window, lookup, form.terms[0].first, is_whole ? whole : position);
    }
  };
  for (const auto* split : {&dataset.training, &dataset.validation, &dataset.test}) {
    for (const Window& window : *split) {
      int64_t label = 0;
      dataset.gather({&window, 1}, sample.data(), &label);
      for (const Lookup& lookup : lookups) check(window, lookup);
    }
  }
  return true;
}

}  // namespace trainhost
