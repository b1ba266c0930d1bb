// The tensors of an ONNX graph, and the few operations from which its ops are built.
//
// A tensor is either known, and then computed with on the host, or traced. Shapes are the file's,
// for a batch of some size. What is traced is the part of one sample, so each traced tensor says
// where the samples lie in it, and an operation along them is refused.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/network.hpp"
#include "model/tracer.hpp"
#include "store/onnx/folding.hpp"

namespace trainhost::onnx_import {

// Dimension `dim` is [outer, samples, the rest].
struct Samples {
  int64_t dim = -1;  // none for a tensor that all share, and in a batch of one
  int64_t outer = 1;
};

// The default stands for an input that is left out.
struct Value {
  sdk::Shape shape{};
  Known known{};
  Traced traced{};
  Samples samples{};
  bool is_integer = false;
  bool is_learned = false;  // a parameter comes before it

  bool is_given() const { return known != nullptr || traced.is_given(); }
  int64_t rank() const { return std::ssize(shape); }
  // Counted from the start. Throws TraceError if it has no such dimension.
  int64_t dim(int64_t axis) const;
  // Whether it is known, and all of its numbers are near this.
  bool is(double number) const;
};

Value value_of(Known known);
Value number(double value);
Value whole_numbers(const sdk::Shape& values);
// Throws TraceError unless it is known. Those beyond 2^40 become that.
sdk::Shape integers_in(const Value& value);
sdk::Attribute one(int64_t value);
sdk::Attribute real(double value);

// Its methods throw TraceError.
class Builder {
 public:
  Builder(Network& network, int64_t batch, double folding_budget);

  // What follows belongs to this layer. With `learns`, stored operands become parameters.
  void begin(const std::string& layer, bool learns);
  bool made_parameter() const { return made_parameter_; }

  Value input(const std::string& name, const sdk::Shape& sample, bool is_integer);
  // A layer's variable, called LAYER.LEAF, unless it is computed from the sample.
  Traced weight(const Value& x, const std::string& leaf, bool is_parameter = true);
  Traced operand(const Value& x);

  Value reshape(const Value& x, const sdk::Shape& shape);
  Value permute(const Value& x, const sdk::Shape& order);
  // The positions are within the dimension. The step may be negative.
  Value slice(const Value& x, int64_t dim, int64_t start, int64_t length, int64_t step = 1);
  Value concat(std::vector<Value> parts, int64_t dim);
  Value gather(const Value& x, int64_t dim, const Value& positions);
  Value expand(const Value& x, const sdk::Shape& shape);

  // An op on each element, with broadcasting.
  Value each(const std::string& op, std::vector<Value> operands, sdk::Attributes attributes = {});
  // sum, amax, mean or, of what is known, product. The dimensions stay.
  Value reduce(const std::string& op, const Value& x, const sdk::Shape& dims);
  // Both have two dimensions or more.
  Value matmul(Value left, Value right);
  // An op that changes or combines the positions of `dims` alone.
  Value along(const std::string& op, const Value& x, const sdk::Shape& dims,
              std::vector<Traced> weights = {}, sdk::Attributes attributes = {});

  Value traced(const Traced& x, Samples samples, bool is_integer = false) const;
  // The part of one sample, of a tensor that has the same for each.
  Value for_one_sample(const Value& x, Samples samples);
  // Refuses to act along the samples.
  static void keep_apart(const Value& x, int64_t dim);

  Tracer tracer;
  Folder folder;
  // What was made from a known tensor before, so that a layer which is applied twice stays one.
  std::map<std::pair<Known, std::string>, Known> derived;

 private:
  // Where the samples lie in the broadcast of the operands, whose known ones lose the batch. Their
  // last `own` dimensions are not broadcast.
  Samples align(std::vector<Value>& operands, int64_t rank, int64_t own = 0);
  Traced variable(const Known& known, const sdk::Shape& shape, const std::string& name,
                  bool is_parameter);

  Network& network_;
  int64_t batch_;
  std::string layer_;
  bool learns_ = false;
  bool made_parameter_ = false;
  std::map<std::tuple<Known, sdk::Shape, bool>, int32_t> variables_;
};

// Letters, digits, _ and . only.
std::string plain_name(std::string_view name);

}  // namespace trainhost::onnx_import
