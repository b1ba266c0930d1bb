// The state of model_run as it is written, a layer at a time.
#pragma once

#include <fmt/format.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/quantized_rewrite.hpp"
#include "outputs/export/c_arena.hpp"
#include "outputs/export/c_unit.hpp"

namespace trainhost {

class LayerWriter {
 public:
  LayerWriter(const Network& source, CUnit& file);

  // The body of model_run.
  std::string write_all();

  // The rest is for the layers, and is of the current one.
  const sdk::Node& node() const { return *node_; }
  const sdk::Shape& in_shape(size_t input = 0) const {
    return network.program.values[node_->inputs[input]].shape;
  }
  const sdk::Shape& out_shape() const { return network.program.output_of(*node_).shape; }
  int64_t count() const { return sdk::element_count(out_shape()); }
  // Null if the input is in floats.
  const sdk::Node* grid_of(size_t input = 0) const { return grids_[node_->inputs[input]]; }
  double step_of(const sdk::Node& quantizer) const { return network.variable(quantizer, 0)[0]; }
  // A concat's inputs are this many rows each.
  int64_t joined_rows() const {
    return sdk::element_count(std::span(out_shape()).first(node_->integer("dim")));
  }

  // Each is an address. An input is first converted, if `floats` is asked of bytes.
  std::string floats(size_t input = 0);
  std::string as_stored(size_t input = 0);
  std::string scratch(int64_t count);
  // It takes the first input's place if `may_overwrite` and nothing else needs that.
  std::string output(bool holds_bytes, bool may_overwrite = false);
  // Writes the output of these later layers in their place.
  std::string rounded_output(const Rounding& rounding);

  std::string variable(size_t position) {
    return unit.constants("weights", CType::float32, network.variable(*node_, position));
  }
  std::string window();

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, const Arguments&... arguments) {
    code_ += "  " + fmt::vformat(format, fmt::make_format_args(arguments...)) + "\n";
  }

  const Network& network;
  CUnit& unit;

 private:
  void assign(int32_t value, Arena::Buffer buffer);
  Arena::Buffer float_buffer(int32_t value);

  std::vector<const sdk::Node*> grids_;
  Arena arena_;
  std::map<int32_t, Arena::Buffer> buffers_;  // by the value
  std::map<Arena::Buffer, int64_t> readers_;  // that are still to come
  std::set<const sdk::Node*> fused_;
  const sdk::Node* node_ = nullptr;
  std::string code_;
};

// What a byte holds for the level 0.
int64_t zero_of(const sdk::Node& quantizer);

// False, having written nothing, if the layer does not run in integers.
bool write_quantized_layer(LayerWriter& out);
// Any other layer.
void write_layer(LayerWriter& out);

}  // namespace trainhost
