// LSTM, GRU and RNN. Their variables get PyTorch's names, and its order of the gates.
#include <algorithm>

#include "base/text.hpp"
#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

class Recurrence {
 public:
  // `gates` has, for each of PyTorch's, its place among ONNX's.
  Recurrence(Call& call, std::string kind, sdk::Shape gates)
      : call_(call),
        builder_(call.builder),
        kind_(std::move(kind)),
        gates_(std::move(gates)),
        direction_(call.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        is_batch_first_(call.integer("layout", 0) != 0),
        x_(builder_.permute(call.input(0),
                            is_batch_first_ ? sdk::Shape{0, 1, 2} : sdk::Shape{1, 0, 2})),
        hidden_(call.input(2).shape[call.input(2).dim(-1)]) {}

  Value translate() {
    check_options();
    Builder::keep_apart(x_, 1);
    Builder::keep_apart(x_, 2);
    const auto starts_at_zero = [&](size_t input) {
      return !call_.has(input) || call_.input(input).is(0);
    };
    const bool is_plain = (kind_ == "lstm" || kind_ == "gru") && direction_ != "reverse" &&
                          starts_at_zero(5) && starts_at_zero(6) && !call_.wants(2);
    if (is_plain && !call_.wants(0)) {
      call_.more = {
          as_state(builder_.reshape(whole_layer(false), {x_.shape[0], directions_, hidden_}))};
      return {};
    }
    // [batch, steps, directions, hidden, and perhaps as many cells]
    const Value all = is_plain ? builder_.reshape(builder_.permute(whole_layer(true), {0, 2, 1}),
                                                  {x_.shape[0], x_.shape[1], directions_, hidden_})
                               : step_by_step();
    for (int64_t output = 1; output <= 2; ++output) {
      call_.more.push_back(call_.wants(output)
                               ? last_state(builder_.slice(all, 3, (output - 1) * hidden_, hidden_))
                               : Value());
    }
    const Value hidden = builder_.slice(all, 3, 0, hidden_);
    return is_batch_first_ ? hidden : builder_.permute(hidden, {1, 2, 0, 3});
  }

 private:
  void check_options() {
    call_.ignore({"hidden_size"});
    const std::vector<std::string> given = call_.texts("activations");
    if (kind_ == "tanh" && !given.empty() && lowercase(given[0]) == "relu") kind_ = "relu";
    std::vector<std::string> usual{kind_};
    if (kind_ == "lstm") usual = {"sigmoid", "tanh", "tanh"};
    if (kind_ == "gru") usual = {"sigmoid", "tanh"};
    for (size_t i = 0; i < given.size(); ++i) {
      if (lowercase(given[i]) != usual[i % usual.size()])
        throw TraceError("the activation {} is not supported there", quote(given[i]));
    }
    if (kind_ == "gru" && call_.integer("linear_before_reset", 0) == 0)
      throw TraceError(
          "only a GRU with linear_before_reset is supported, as PyTorch's is, and Keras's with "
          "reset_after");
    if (call_.integer("input_forget", 0) != 0 || (call_.has(7) && !call_.input(7).is(0)))
      throw TraceError("peepholes and coupled gates are not supported");
    if (call_.has(4) && !call_.input(4).is(static_cast<double>(x_.shape[1])))
      throw TraceError("all its sequences must have the whole length");
    const int64_t rows = std::ssize(gates_) * hidden_;
    if (call_.input(1).shape != sdk::Shape{directions_, rows, x_.shape[2]} ||
        call_.input(2).shape != sdk::Shape{directions_, rows, hidden_})
      throw TraceError("its weights do not suit an input of {}",
                       sdk::describe(call_.input(0).shape));
  }

  // `stored` is [parts, gates * hidden, columns...].
  Traced reordered(const Value& stored, int64_t part, const std::string& leaf) {
    const Value own = builder_.slice(stored, 0, part, 1);
    sdk::Shape shape(own.shape.begin() + 1, own.shape.end());
    const int64_t count = std::ssize(gates_);
    const Value by_gate = builder_.reshape(own, {count, sdk::element_count(shape) / count});
    if (!by_gate.known)
      return builder_.weight(
          builder_.reshape(builder_.gather(by_gate, 0, whole_numbers(gates_)), shape), leaf);
    Known& made = builder_.derived[{by_gate.known, "gates"}];
    if (!made) made = builder_.gather(by_gate, 0, whole_numbers(gates_)).known;
    return builder_.weight(builder_.reshape(value_of(made), shape), leaf);
  }

  std::vector<Traced> weights_of(int64_t direction) {
    const sdk::Shape shape{2 * directions_, std::ssize(gates_) * hidden_};
    const Value biases =
        call_.has(3) ? builder_.reshape(call_.input(3), shape) : builder_.expand(number(0), shape);
    const std::string ending = direction == 0 ? "_l0" : "_l0_reverse";
    return {reordered(call_.input(1), direction, "weight_ih" + ending),
            reordered(call_.input(2), direction, "weight_hh" + ending),
            reordered(biases, 2 * direction, "bias_ih" + ending),
            reordered(biases, (2 * direction) + 1, "bias_hh" + ending)};
  }

  // Gives [batch, directions * hidden], and with `sequences` the steps after those.
  Value whole_layer(bool sequences) {
    std::vector<Traced> weights;
    for (int64_t direction = 0; direction < directions_; ++direction)
      std::ranges::copy(weights_of(direction), std::back_inserter(weights));
    return builder_.along(
        kind_, builder_.permute(x_, {0, 2, 1}), {}, weights,
        {{"bidirectional", one(directions_ - 1)}, {"return_sequences", one(sequences ? 1 : 0)}});
  }

  Traced first_state(size_t input, int64_t direction) {
    if (!call_.has(input) || call_.input(input).is(0)) return {};
    const Value state = as_state(call_.input(input));
    if (state.shape != sdk::Shape{x_.shape[0], directions_, hidden_})
      throw TraceError("its first state does not suit an input of {}",
                       sdk::describe(call_.input(0).shape));
    const Value own = builder_.slice(state, 1, direction, 1);
    return builder_.operand(own.samples.dim < 0 ? builder_.for_one_sample(own, x_.samples) : own);
  }

  bool runs_back(int64_t direction) const { return direction == 1 || direction_ == "reverse"; }

  Value step_by_step() {
    std::vector<Value> parts;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      std::vector<Traced> operands{first_state(5, direction), first_state(6, direction)};
      std::ranges::copy(weights_of(direction), std::back_inserter(operands));
      const bool has_cells = kind_ == "lstm" && call_.wants(2);
      const Value states = builder_.along("recurrence", x_, {}, operands,
                                          {{"kind", kind_},
                                           {"reverse", one(runs_back(direction) ? 1 : 0)},
                                           {"with_cells", one(has_cells ? 1 : 0)}});
      parts.push_back(builder_.reshape(states, {x_.shape[0], x_.shape[1], 1, states.shape.back()}));
    }
    return builder_.concat(parts, 2);
  }

  Value last_state(const Value& states) {
    std::vector<Value> ends;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const Value last = builder_.slice(
          builder_.reshape(states, {x_.shape[0], x_.shape[1], directions_ * hidden_}), 1,
          runs_back(direction) ? 0 : x_.shape[1] - 1, 1);
      ends.push_back(builder_.slice(last, 2, direction * hidden_, hidden_));
    }
    return as_state(builder_.concat(ends, 1));
  }

  // Between [batch, directions, hidden] and the node's own layout, either way.
  Value as_state(const Value& state) {
    return is_batch_first_ ? state : builder_.permute(state, {1, 0, 2});
  }

  Call& call_;
  Builder& builder_;
  std::string kind_;
  sdk::Shape gates_;
  std::string direction_;
  int64_t directions_;
  bool is_batch_first_;
  Value x_;  // [batch, steps, inputs]
  int64_t hidden_;
};

}  // namespace

OpTable recurrent_ops() {
  return {{"LSTM", [](Call& call) { return Recurrence(call, "lstm", {0, 2, 3, 1}).translate(); }},
          {"GRU", [](Call& call) { return Recurrence(call, "gru", {1, 0, 2}).translate(); }},
          {"RNN", [](Call& call) { return Recurrence(call, "tanh", {0}).translate(); }}};
}

}  // namespace trainhost::onnx_import
