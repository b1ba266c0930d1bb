// Adds ops to a program, as PyTorch's functions would compute them on one sample.
//
// Every op takes leading dimensions, and weights that are computed. It is given the tensors of a
// batch of one, or of a sample, alike: leading dimensions of size 1 reach no node. A composite
// becomes one node where its operands have the plain form that plugins know, and else its steps.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/composites.hpp"
#include "model/traced.hpp"

namespace trainhost {

// Its methods throw TraceError, after which the program is only to be thrown away.
class Tracer {
 public:
  explicit Tracer(sdk::Program& program);

  // The nodes that follow are called this or, where that is taken or they only help, NAME:OP.
  void name_nodes(const std::string& name);

  Traced value(int32_t index) const { return {index, program_.values.at(index).shape}; }
  // Adds a value that no node computes.
  Traced input(const std::string& name, const sdk::Shape& shape);
  Traced variable(int32_t index);
  // One value fills the shape. An infinity becomes kHuge.
  Traced constant(std::vector<double> values, const sdk::Shape& shape);
  static Traced reshape(const Traced& x, const sdk::Shape& shape);

  // A primitive or a composite. The operands are its inputs and then its variables. A `dim`, `dims`
  // or `start` may count from the end.
  Traced call(const std::string& op, std::vector<Traced> operands, sdk::Attributes attributes = {});
  // A composite's steps, for a node that is known to be sound.
  Traced decompose(const sdk::Node& node, std::vector<Traced> inputs);
  // Adds a node as it is, but for its output.
  Traced add(sdk::Node node, const sdk::Shape& shape);
  // The value that has the tensor's own shape, or [1] for a scalar.
  int32_t store(const Traced& x);

  // Counts a composite's work, in terms and items of lists, so that no file can ask for hours of
  // it.
  void spend(size_t work);

  bool is_shared(const Traced& x) const { return shared_.at(x.value); }
  // The variable that it is, in that variable's shape.
  std::optional<int32_t> variable_of(const Traced& x) const;
  // The node that gives it in this very shape, or null. Valid until another node is added.
  const sdk::Node* producer(const Traced& x) const;

 private:
  // An op with its operands, and its attributes checked.
  struct Call {
    sdk::Node node;
    std::vector<Traced> operands;
    size_t inputs = 0;  // the operands before the variables
  };

  Traced primitive(Call call);
  Traced composite(const Composite& composite, Call call);
  std::optional<Traced> as_node(const Composite& composite, const Call& call);
  sdk::Shape shape_by_steps(const Composite& composite, const Call& call);
  Traced run_steps(const Composite& composite, const Call& call);
  // Calls body(call) on operands that have lost the dimensions which it has no need of. It acts on
  // the last `rank` dimensions of the first `count` operands, or with 0 on each element.
  template <class Body>
  Traced on_essentials(Call call, size_t count, size_t rank, const Body& body);
  Traced add_named(Call call, const sdk::Shape& shape, bool helps);
  std::string claim(const std::string& name);

  sdk::Program& program_;
  std::vector<bool> shared_;        // by value
  std::vector<int64_t> producers_;  // by value, the node or -1
  std::map<int32_t, int32_t> variables_;
  std::map<std::pair<int32_t, sdk::Shape>, int32_t> reshapes_;
  std::map<std::string, int> names_;  // how often each was asked for
  std::string name_ = "model";
  size_t work_ = 0;
  int depth_ = 0;  // of composites within composites
};

}  // namespace trainhost
