// Computes with the tensors whose numbers are known at import: shapes, constants and weights.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx_file.hpp"
#include "model/traced.hpp"

namespace trainhost::onnx_import {

using onnx_file::Kind;
using onnx_file::Tensor;
using Known = std::shared_ptr<const Tensor>;

bool is_uniform(const Tensor& tensor);
// As in NumPy, where a size may be 0.
sdk::Shape broadcast_sizes(const sdk::Shape& first, const sdk::Shape& second);

// Its methods throw TraceError once they have made more numbers than the budget.
class Folder {
 public:
  explicit Folder(double budget) : budget_(budget) {}

  // Zeros, of the kind and under the name of `like`.
  Tensor blank(const sdk::Shape& shape, const Tensor& like);

  // Element i is at `start` plus i's coordinates times the strides.
  Known strided(const Tensor& x, const sdk::Shape& shape, const sdk::Shape& strides,
                int64_t start = 0);
  Known reshape(const Tensor& x, const sdk::Shape& shape);
  Known concat(std::span<const Known> parts, const sdk::Shape& shape, int64_t dim);
  // The positions are within `dim`.
  Known gather(const Tensor& x, int64_t dim, const sdk::Shape& positions, const sdk::Shape& shape);
  // These two are null for an op that is not folded. `shape` is the result's.
  Known elementwise(std::string_view op, std::span<const Known> operands, const sdk::Shape& shape);
  Known reduce(std::string_view op, const Tensor& x, const sdk::Shape& shape);

 private:
  double budget_;
};

}  // namespace trainhost::onnx_import
