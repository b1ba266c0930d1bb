#include "outputs/export/c_loops.hpp"

#include <fmt/ranges.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "base/text.hpp"

namespace trainhost {

Loops::Loops(LayerWriter& out, sdk::Shape shape, sdk::Shape inner)
    : out_(out), shape_(std::move(shape)), outer_(shape_.size()) {
  shape_.insert(shape_.end(), inner.begin(), inner.end());
}

std::string Loops::array(const std::string& type, const std::string& address) {
  std::string name = fmt::format("{}{}", type.starts_with("const") ? 'x' : 'y', arguments_.size());
  parameters_.push_back(fmt::format("{}* {}", type, name));
  arguments_.push_back(address);
  return name;
}

// The text is known once all strides are, since they decide which loops merge.
std::string Loops::index(sdk::Shape strides) {
  strides.resize(shape_.size());
  strides_.push_back(std::move(strides));
  return fmt::format("@{}@", strides_.size() - 1);
}

std::string Loops::read(const std::string& address, bool holds_bytes, sdk::Shape strides) {
  const std::string name = array(holds_bytes ? "const th_byte" : "const float", address);
  return fmt::format("{}[{}]", name, index(std::move(strides)));
}

std::string Loops::written(const std::string& address, bool holds_bytes, sdk::Shape strides) {
  const std::string name = array(holds_bytes ? "th_byte" : "float", address);
  return fmt::format("{}[{}]", name, index(std::move(strides)));
}

std::string Loops::written(const std::string& address, bool holds_bytes) {
  const std::span<const int64_t> shape = std::span(shape_).first(outer_);
  return written(address, holds_bytes, sdk::broadcast_strides(shape, shape));
}

std::string Loops::broadcast(size_t input) {
  return read(out_.as_stored(input), out_.grid_of(input) != nullptr,
              sdk::broadcast_strides(out_.in_shape(input), std::span(shape_).first(outer_)));
}

// A dimension takes in the one before it, where every array steps evenly through both.
void Loops::merge_dimensions() {
  size_t last = SIZE_MAX;
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (dim == outer_) last = SIZE_MAX;
    if (shape_[dim] == 1) continue;
    if (last != SIZE_MAX && std::ranges::all_of(strides_, [&](const sdk::Shape& strides) {
          return strides[last] == strides[dim] * shape_[dim];
        }))
      shape_[dim] *= std::exchange(shape_[last], 1);
    last = dim;
  }
}

void Loops::write(const std::vector<std::string>& statements, size_t repeated) {
  merge_dimensions();
  std::vector<size_t> dims;  // that have a loop
  for (size_t dim = 0; dim < shape_.size(); ++dim) {
    if (shape_[dim] > 1) dims.push_back(dim);
  }
  std::string text;
  size_t depth = 0;
  const auto add = [&](const std::string& line) {
    text += std::string(2 * (depth + 1), ' ') + line + "\n";
  };
  const auto open_before = [&](size_t end) {
    for (; depth < dims.size() && dims[depth] < end; ++depth)
      add(fmt::format("for (int32_t i{0} = 0; i{0} < {1}; ++i{0}) {{", depth, shape_[dims[depth]]));
  };
  const auto close_to = [&](size_t kept) {
    while (depth > kept) {
      --depth;
      add("}");
    }
  };
  open_before(outer_);
  for (size_t i = 0, outer_depth = depth; i < statements.size(); ++i) {
    if (i == repeated) open_before(shape_.size());
    add(statements[i]);
    close_to(outer_depth);
  }
  close_to(0);
  for (size_t k = 0; k < strides_.size(); ++k) {
    std::vector<std::string> terms;
    for (size_t loop = 0; loop < dims.size(); ++loop) {
      const int64_t stride = strides_[k][dims[loop]];
      if (stride == 1) terms.push_back(fmt::format("i{}", loop));
      if (stride > 1) terms.push_back(fmt::format("i{} * {}", loop, stride));
    }
    replace_all(text, fmt::format("@{}@", k),
                terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + ")));
  }
  const std::string name = out_.unit.function(
      "loop", fmt::format("({}) {{\n{}}}\n", fmt::join(parameters_, ", "), text));
  out_.line("{}({});", name, fmt::join(arguments_, ", "));
  // An access takes an instruction, and each loop two, with more to start the one within it.
  const auto arrays = static_cast<double>(arguments_.size());
  const int64_t rounds = sdk::element_count(shape_);
  out_.spend(Operations{.plain = repeated == SIZE_MAX ? arrays : 1.5, .loops = 1} * rounds +
             Operations{.plain = 4 + arrays} *
                 (1 + (dims.empty() ? 0 : rounds / shape_[dims.back()])));
}

}  // namespace trainhost
