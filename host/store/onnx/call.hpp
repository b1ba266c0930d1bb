// One node of an ONNX graph with its inputs, and the table of the ops that can be imported.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "store/onnx/builder.hpp"

namespace trainhost::onnx_import {

// Its methods throw TraceError.
struct Call {
  Builder& builder;
  const onnx_file::Node& node;
  int64_t opset;
  std::vector<Value> inputs;
  std::vector<bool> is_wanted;   // for each output, whether anything uses it
  std::vector<Value> more{};     // the outputs after the first
  std::set<std::string> read{};  // an attribute that no op has read would be miscomputed

  bool has(size_t index) const { return index < inputs.size() && inputs[index].is_given(); }
  const Value& input(size_t index) const;
  // Not given if it is left out.
  Value optional(size_t index) const { return has(index) ? inputs[index] : Value(); }
  bool wants(size_t output) const { return output < is_wanted.size() && is_wanted[output]; }

  // Not given if it is absent.
  Value attribute(const std::string& name);
  // What earlier opsets have as an attribute, and later ones as an input.
  Value argument(const std::string& name, size_t index);
  int64_t integer(const std::string& name, int64_t usual);
  double real(const std::string& name, double usual);
  // It must have `count` numbers, which are all the usual one if it is absent.
  sdk::Shape integers(const std::string& name, size_t count, int64_t usual);
  std::vector<std::string> texts(const std::string& name);
  std::string text(const std::string& name, const std::string& usual);
  void ignore(std::initializer_list<const char*> names) { read.insert(names.begin(), names.end()); }
};

// The one number that it is known to hold.
double scalar_in(const Value& value);
// From `first` to the last dimension of a tensor.
sdk::Shape dims_from(int64_t first, const Value& x);

// Gives the node's first output.
using Translate = std::function<Value(Call& call)>;
using OpTable = std::map<std::string, Translate>;

OpTable elementwise_ops();
OpTable shape_ops();
OpTable indexing_ops();
OpTable layer_ops();
OpTable window_ops();
OpTable recurrent_ops();

}  // namespace trainhost::onnx_import
