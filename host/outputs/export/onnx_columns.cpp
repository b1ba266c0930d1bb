// A table's encoding as ONNX nodes. data/encoding.hpp defines it.
#include <algorithm>
#include <numbers>
#include <numeric>
#include <set>

#include "formats/cells.hpp"
#include "outputs/export/onnx_nodes.hpp"

namespace trainhost {
namespace {

using PortType = onnx_graph::Type;

class ColumnNodes {
 public:
  ColumnNodes(UnitNodes& out, onnx_graph::Graph& graph, const Fitted& fitted)
      : out_(out), graph_(graph), fitted_(fitted), encoding_(fitted.encoding) {
    int64_t next = 0;
    for (const ColumnCode& code : encoding_)
      starts_.push_back(std::exchange(next, next + code.width()));
  }

  std::string write(const Scaling& scaling, double scale) {
    const bool by_name = !std::ranges::all_of(encoding_, &ColumnCode::is_number);
    const bool is_wide = std::ranges::any_of(encoding_, &ColumnCode::is_wide);
    std::vector<size_t> numbers;
    std::vector<std::string> columns;
    if (by_name) {
      add_ports();
    } else {
      graph_.inputs = {
          {"input", is_wide ? PortType::float64 : PortType::float32, {std::ssize(encoding_)}}};
    }
    for (size_t i = 0; i < encoding_.size(); ++i) {
      if (encoding_[i].is_number()) numbers.push_back(i);
      if (!by_name) continue;
      const std::string& port = graph_.inputs[i].name;
      if (encoding_[i].kind == ColumnKind::category) add_category(i, port);
      if (encoding_[i].kind == ColumnKind::date) add_date(i, as_column(port));
      if (encoding_[i].is_number())
        columns.push_back(as_column(is_wide ? cast(port, kDouble) : port));
    }
    if (!numbers.empty())
      add_numbers(numbers, by_name ? joined(columns) : "input", is_wide, scaling, scale);
    if (std::ranges::is_sorted(places_) && parts_.size() == 1) return parts_[0];
    std::vector<int64_t> order(starts_.back() + encoding_.back().width());
    for (int64_t i = 0; i < std::ssize(places_); ++i) {
      if (places_[i] >= 0) order[places_[i]] = i;
    }
    return out_.op("Gather", {joined(parts_), out_.integers(order)}, {{"axis", int64_t{1}}});
  }

 private:
  // The element types, as TensorProto numbers them.
  static constexpr int64_t kFloat = 1;
  static constexpr int64_t kDouble = 11;

  std::string cast(const std::string& x, int64_t type) {
    return out_.op("Cast", {x}, {{"to", type}});
  }
  std::string as_column(const std::string& x) {
    return out_.op("Unsqueeze", {x, out_.integers({1})});
  }
  std::string joined(const std::vector<std::string>& parts) {
    return out_.op("Concat", parts, {{"axis", int64_t{1}}});
  }

  // A name that the graph has a use for gets an underscore.
  void add_ports() {
    std::set<std::string> taken{"input", "output"};
    for (const onnx_graph::Node& node : graph_.nodes)
      taken.insert(node.outputs.begin(), node.outputs.end());
    for (const onnx_graph::Tensor& tensor : graph_.constants) taken.insert(tensor.name);
    for (size_t i = 0; i < encoding_.size(); ++i) {
      std::string name = fitted_.roles.name_of(fitted_.roles.features[i]);
      if (name.starts_with("units/")) name += '_';
      while (!taken.insert(name).second) name += '_';
      const PortType number = encoding_[i].is_wide ? PortType::float64 : PortType::float32;
      graph_.inputs.push_back(
          {name, encoding_[i].kind == ColumnKind::category ? PortType::text : number});
    }
  }

  void add_part(std::string part, int64_t first_place, int64_t count) {
    parts_.push_back(std::move(part));
    for (int64_t i = 0; i < count; ++i) places_.push_back(first_place + i);
  }

  void add_category(size_t channel, const std::string& port) {
    std::vector<std::string> texts = encoding_[channel].categories;
    std::vector<int64_t> all(texts.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<int64_t> codes = all;
    if (texts[0].empty()) texts.insert(texts.end(), missing_texts().begin(), missing_texts().end());
    codes.resize(texts.size());
    const std::string code = out_.op(
        onnx_graph::kLookup, {port},
        {{"keys_strings", texts}, {"values_int64s", codes}, {"default_int64", int64_t{-1}}});
    add_part(cast(out_.op("Equal", {as_column(code), out_.integers(all)}), kFloat),
             starts_[channel], std::ssize(all));
  }

  void add_date(size_t channel, std::string days) {
    const ColumnCode& code = encoding_[channel];
    const std::string is_missing = out_.op("IsNaN", {days});
    days = out_.op("Where", {is_missing, out_.real(code.fill), days});
    const std::string distance =
        out_.op("Sub", {out_.op("Sub", {days, out_.real(code.fill)}),
                        out_.real(code.fill - static_cast<float>(code.fill))});
    std::vector parts{out_.op("Div", {distance, out_.real(code.spread)})};
    for (const float cycle : {kDaysInYear, kDaysInWeek}) {
      const std::string angle =
          out_.op("Mul", {out_.op("Mod", {days, out_.real(cycle)}, {{"fmod", int64_t{1}}}),
                          out_.real(2 * std::numbers::pi / cycle)});
      parts.insert(parts.end(), {out_.op("Sin", {angle}), out_.op("Cos", {angle})});
    }
    if (code.is_flagged) parts.push_back(cast(is_missing, kFloat));
    add_part(joined(parts), starts_[channel], code.width());
  }

  void add_numbers(const std::vector<size_t>& channels, std::string x, bool is_wide,
                   const Scaling& scaling, double scale) {
    std::vector<double> offsets;
    std::vector<double> rests;
    std::vector<double> scales;
    std::vector<double> fills;
    for (const size_t i : channels) {
      offsets.push_back(scaling.offset[i]);
      rests.push_back(scaling.offset[i] - static_cast<float>(scaling.offset[i]));
      scales.push_back(scaling.scale[i]);
      fills.push_back(((scale * encoding_[i].fill) - scaling.offset[i]) / scaling.scale[i]);
      places_.push_back(starts_[i]);
    }
    const sdk::Shape shape{std::ssize(channels)};
    x = is_wide ? cast(out_.op("Sub", {x, out_.doubles(offsets)}), kFloat)
                : out_.op("Sub", {out_.op("Sub", {x, out_.reals(shape, offsets)}),
                                  out_.reals(shape, rests)});
    const std::string is_missing = out_.op("IsNaN", {x});
    parts_.push_back(out_.op("Where", {is_missing, out_.reals(shape, fills),
                                       out_.op("Div", {x, out_.reals(shape, scales)})}));
    if (std::ranges::none_of(channels, [&](size_t i) { return encoding_[i].is_flagged; })) return;
    parts_.push_back(cast(is_missing, kFloat));
    for (const size_t i : channels)
      places_.push_back(encoding_[i].is_flagged ? starts_[i] + 1 : -1);
  }

  UnitNodes& out_;
  onnx_graph::Graph& graph_;
  const Fitted& fitted_;
  const Encoding& encoding_;
  std::vector<int64_t> starts_;  // of each channel's inputs
  std::vector<std::string> parts_;
  std::vector<int64_t> places_;  // among the inputs, of each of the parts' columns; or -1
};

}  // namespace

std::string encoded_columns(UnitNodes& out, onnx_graph::Graph& graph, const Fitted& fitted,
                            const Scaling& scaling, double scale) {
  return ColumnNodes(out, graph, fitted).write(scaling, scale);
}

}  // namespace trainhost
