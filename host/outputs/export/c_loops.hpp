// Nested loops over tensors that have strides, as a C function. Equal loops share their function,
// so each step of an unrolled recurrence adds only calls.
#pragma once

#include <string>
#include <vector>

#include "outputs/export/c_writer.hpp"

namespace trainhost {

class Loops {
 public:
  // The outer loops run over `shape`, and those around one statement of theirs over `inner`.
  Loops(LayerWriter& out, sdk::Shape shape, sdk::Shape inner = {});

  // Each gives the text of an array's current element. `strides` has a number for each dimension of
  // the shape, and may go on with those of the inner one.
  std::string read(const std::string& address, bool holds_bytes, sdk::Shape strides);
  std::string written(const std::string& address, bool holds_bytes, sdk::Shape strides);
  // An output of the loops' own shape.
  std::string written(const std::string& address, bool holds_bytes);
  // The current layer's input as it is stored, broadcast to the loops' shape.
  std::string broadcast(size_t input);

  // The same in two parts: a parameter for the array, of a type such as "const float", and the text
  // of a place.
  std::string array(const std::string& type, const std::string& address);
  std::string index(sdk::Shape strides);

  // Writes the call. The statement at the place `repeated` is within the inner loops.
  void write(const std::vector<std::string>& statements, size_t repeated = SIZE_MAX);

 private:
  void merge_dimensions();

  LayerWriter& out_;
  sdk::Shape shape_;  // the outer dimensions, and then the inner ones
  size_t outer_;
  std::vector<sdk::Shape> strides_;
  std::vector<std::string> parameters_;
  std::vector<std::string> arguments_;
};

}  // namespace trainhost
