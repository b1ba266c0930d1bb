// Convolutions and linear layers in integers. c/products.c has their kernels.
#pragma once

#include <string>
#include <vector>

#include "outputs/export/c_writer.hpp"

namespace trainhost {

// What the Helium kernels take off each byte of a tile. The file defines TH_CENTRE as this.
int64_t centre_of(Kernels kernels);

// The current layer's weights and scales, as the kernels take them.
class PackedProduct {
 public:
  // A row is padded to a multiple of `multiple`. The kernel takes `centre` off each input.
  PackedProduct(LayerWriter& out, const Rounding& rounding, int64_t multiple, int64_t centre);

  int64_t depth() const { return (inputs_ + 3) / 4 * 4; }
  int64_t pitch() const { return pitch_; }
  bool is_narrow() const { return bits_ < 8; }
  // Whether a shift alone rounds each output, so that the kernels can do it as they go.
  bool is_shifted() const { return is_shifted_; }
  // What one row's unpacking and one output's th_put take.
  Operations unpacking() const;
  Operations putting() const;
  // The bytes after `spare` that unpacking needs.
  int64_t unpacked_bytes() const { return is_narrow() ? pitch_ + 4 : 0; }

  // The address of its th_product. `outputs` are those of a group.
  std::string record(int64_t outputs, int64_t spare) const;
  // Follows the kernel's call, for a grid that the kernel's saturation does not give.
  void write_limit(const std::string& y, int64_t count) const;

 private:
  struct Row {
    std::vector<int16_t> levels;
    int64_t bias = 0;
    double factor = 0;  // from the sum to the output's steps, or to floats
    int64_t shift = 0;
  };

  bool fold_rounding(Row& row) const;
  std::vector<int16_t> packed_weights() const;

  LayerWriter& out_;
  Rounding rounding_;
  int64_t bits_;
  int64_t inputs_;
  int64_t pitch_;
  int64_t centre_;
  bool is_shifted_ = false;
  std::vector<Row> rows_;
};

// Writes the current layer, which has weight_bits, with its rounding and any max pool after that.
void write_quantized_product(LayerWriter& out, const Rounding& rounding);
// The same for a convolution each of whose outputs reads one of several channels.
void write_depthwise(LayerWriter& out, const Rounding& rounding, const SlidingWindows& windows);

}  // namespace trainhost
