// The state of model_run as it is written, a layer at a time.
#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/grids.hpp"
#include "outputs/export/c_arena.hpp"
#include "outputs/export/c_unit.hpp"
#include "outputs/export/c_window.hpp"

namespace trainhost {

class LayerWriter {
 public:
  // The network is in the forms of has_c_form. For images, `levels` has the input for each channel
  // and byte of a pixel.
  LayerWriter(const Network& source, const Build& target, CUnit& file, std::vector<float> levels);

  // Adds model_run to the file. Returns whether it has added model_run_pixels too.
  bool write_all();

  // These are of any value or node.
  const sdk::Shape& shape_of(int32_t value) const { return network.program.values[value].shape; }
  // Null if the value is in floats.
  const sdk::Node* grid_at(int32_t value) const { return grids_[value]; }
  // The `variable` or `constant` that gives a fixed value; else null.
  const sdk::Node* source_at(int32_t value) const { return sources_[value]; }
  // By the layers that are not yet taken, and as the output.
  int64_t uses_of(int32_t value) const { return uses_[value]; }
  // Null if it has several users, or is the output.
  const sdk::Node* user_of(int32_t value) const { return users_[value]; }
  double step_of(const sdk::Node& quantizer) const { return network.variable(quantizer, 0)[0]; }
  Rounding rounding_after(const sdk::Node& layer) const {
    return trainhost::rounding_after(users_, layer);
  }
  bool mixes_in_integers(const sdk::Node& layer) const {
    return trainhost::mixes_in_integers(grids_, users_, layer);
  }
  // Its address, in floats or bytes as it is stored.
  std::string address_of(int32_t value);
  // Gives a value a place and returns its address. That is the place of one of `read`, which are
  // all the values that the same loop reads, if nothing else needs it.
  std::string place(int32_t value, bool holds_bytes, std::span<const int32_t> read = {});

  // For a loop that computes several layers: the next one that is still to be written, or null, and
  // then to take that as written. A layer that only renames elements of a value that has a place
  // already is passed over.
  const sdk::Node* upcoming();
  void take(const sdk::Node& layer);

  // The rest is of the current layer.
  const sdk::Node& node() const { return *node_; }
  const sdk::Shape& in_shape(size_t input = 0) const { return shape_of(node_->inputs[input]); }
  const sdk::Shape& out_shape() const { return shape_of(node_->outputs[0]); }
  int64_t count() const { return sdk::element_count(out_shape()); }
  const sdk::Node* grid_of(size_t input = 0) const { return grid_at(node_->inputs[input]); }
  const sdk::Node* source_of(size_t input) const { return source_at(node_->inputs[input]); }
  // A concat's inputs are this many rows each.
  int64_t joined_rows() const {
    return sdk::element_count(std::span(out_shape()).first(node_->integer("dim")));
  }

  // Each is an address. An input is first converted, if `floats` is asked of bytes.
  std::string floats(size_t input = 0) { return address(float_place(node_->inputs[input])); }
  std::string as_stored(size_t input = 0) { return address_of(node_->inputs[input]); }
  // These two are for this layer alone: floats, and bytes.
  std::string scratch(int64_t count) { return arena_.use(arena_.add(false, count)); }
  std::string work_area(int64_t bytes) {
    return bytes == 0 ? "0" : arena_.use(arena_.add(true, bytes));
  }
  // The kernel reads this many bytes before the first input and after it.
  void add_margins(int64_t before, int64_t after);
  // Whether the first input, the output and this many bytes are more than the budget leaves.
  bool is_short_of_ram(int64_t work_bytes) const;
  // It takes the first input's place if `may_overwrite` and nothing else needs that.
  std::string output(bool holds_bytes, bool may_overwrite = false);
  // Writes the output of these later layers in their place. It may take that of one of `read`.
  std::string rounded_output(const Rounding& rounding, std::span<const int32_t> read = {});
  // The same, or floats where nothing rounds it. `pool` is a later layer too, or null. The output
  // starts where the input does if `may_overwrite` and nothing else needs that.
  std::string product_output(const Rounding& rounding, const sdk::Node* pool = nullptr,
                             bool may_overwrite = false);

  // Empty unless this layer alone reads the model's input, and that is an image.
  std::span<const float> pixel_levels() const;
  // Gives model_run_pixels this call in place of all the code so far.
  void start_from_pixels(std::string call);

  std::string variable(size_t position) { return stored(node_->variables.at(position)); }
  std::string variable_of(const sdk::Node& layer) { return stored(layer.variables.at(0)); }
  SlidingWindows windows() const { return windows_of(network.program, *node_); }
  // Adds to the layer's work, for its products with the first input. Without an FPU, a ReLU's zeros
  // make those quicker.
  void spend_on_products(Operations work);
  void spend(const Operations& work) { unit.spend(work); }

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, const Arguments&... arguments) {
    code_ += "  " + fmt::vformat(format, fmt::make_format_args(arguments...)) + "\n";
  }

  const Network& network;
  const Build& build;
  CUnit& unit;

 private:
  // A slice may lie within another value's buffer.
  struct Place {
    Arena::Buffer buffer = 0;
    int64_t offset = 0;
  };

  bool renames(const sdk::Node& layer);
  void assign(int32_t value, Place place);
  Place place_of(int32_t value);
  Place float_place(int32_t value);
  std::string address(Place place);
  std::string stored(int32_t variable);
  std::string body_of(const std::string& code);
  void add_functions();

  std::vector<const sdk::Node*> grids_;  // these six are by the value
  SoleUsers users_;
  std::vector<const sdk::Node*> sources_;
  std::vector<int64_t> uses_;
  std::vector<bool> is_rectified_;
  std::vector<std::optional<Place>> places_;
  Arena arena_;
  std::map<Arena::Buffer, int64_t> readers_;  // that are still to come
  std::map<int32_t, std::string> variables_;
  std::set<const sdk::Node*> written_;
  size_t next_ = 0;  // the nodes before it are written
  const sdk::Node* node_ = nullptr;
  std::string code_;
  std::vector<float> pixel_levels_;
  std::string float_start_;  // these two are empty unless there is a model_run_pixels
  std::string pixel_start_;
};

// Whether the C has this composite. It has every primitive.
bool has_c_form(const sdk::Program& program, const sdk::Node& node);

// What a byte holds for the level 0.
int64_t zero_of(const sdk::Node& quantizer);
// The fields of a th_grid, and the address of one.
std::string grid_fields(const LayerWriter& out, const Rounding& rounding);
std::string grid_record(LayerWriter& out, const Rounding& rounding);
// The `offset` of th_rounded.
std::string rounding_constant(const LayerWriter& out, const sdk::Node& quantizer);
// What th_narrow needs to have been added to a sum.
int64_t rounding_offset(int64_t zero, int64_t shift);
// Follows a th_narrow of `count` bytes at `y`, where the grid has fewer levels than a byte.
void write_limit(LayerWriter& out, const Rounding& rounding, const std::string& y, int64_t count);
// What th_convolve takes.
Operations float_convolution_work(const SlidingWindows& windows);

// False, having written nothing, if the layer does not run in integers.
bool write_quantized_layer(LayerWriter& out);
// False, having written nothing, if the layer is no formula of floats for each element. Else one
// loop computes it with those like it that follow.
bool write_elementwise(LayerWriter& out);
// Any other layer. The first takes ABI 1.0's, and passes the rest to the second.
void write_layer(LayerWriter& out);
void write_primitive(LayerWriter& out);
void write_kernel_bank(LayerWriter& out);

// These two take the addresses of the first input and the output, which are both bytes or floats.
void write_gather(LayerWriter& out, bool holds_bytes, const std::string& x, const std::string& y);
// `start` declares `total`, `add` takes in the element {0}, and `result` is the output's element.
void write_reduction(LayerWriter& out, const std::string& x, const std::string& y,
                     const std::string& start, const std::string& add, const std::string& result);

}  // namespace trainhost
