// An LSTM or a GRU. A tile is one block, through all steps and layers.
#include <algorithm>
#include <ranges>

#include "native/kernels/cells.hpp"
#include "native/kernels/moves.hpp"
#include "native/stages/stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Matrix;

// Sequences are matrices with a column a step. Those of states have a column of zeros before the
// first step and after the last, where the two directions start.
class Recurrent final : public Stage {
 public:
  Recurrent(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        lanes_(plan.lanes),
        steps_(in_->length()),
        size_(wiring.node.integer("hidden_size")),
        is_lstm_(wiring.node.op == "lstm"),
        gates_((is_lstm_ ? 4 : 3) * size_),
        width_(out_.channels()),
        gives_sequence_(wiring.node.integer("return_sequences") != 0) {
    const auto sequence = [&](Index rows) {
      return plan.arena.reserve<float>(Use::activations,
                                       plan.max_blocks * (steps_ + 2) * rows * lanes_);
    };
    const std::vector<int32_t>& variables = wiring.node.variables;
    for (size_t first = 0; first < variables.size(); first += 4) {
      const auto index = static_cast<Index>(first / 4);
      const Index directions = width_ / size_;
      if (index % directions == 0) hiddens_.push_back(sequence(width_));
      runs_.push_back({{plan, variables.at(first), variables.at(first + 2)},
                       {plan, variables.at(first + 1), variables.at(first + 3)},
                       index / directions,
                       index % directions * size_,
                       sequence(gates_),
                       sequence(is_lstm_ ? size_ : 0),
                       sequence(size_)});
      runs_.back().of_input.reserve(plan, steps_);
    }
    scratch_.input.fit(in_->elements() * lanes_);
    scratch_.input_gradient.fit(in_->elements() * lanes_);
    scratch_.output_gradient.fit(out_.elements() * lanes_);
    scratch_.work.fit(
        ((2 * (steps_ + 2) * width_) + size_ + ((is_lstm_ ? 1 : 2) * steps_ * gates_)) * lanes_);
  }

  void forward(const Pass& pass) const override {
    pass.for_blocks([&](Index block) {
      in_->read(pass, in_->whole(block), in_->packed(scratch_.input.data(pass.thread)));
      for (const Run& run : runs_) advance(pass, block, run);
      const Matrix hidden = sequence(hiddens_.back(), width_, block);
      const Matrix out = as_matrix(out_, out_.raw(out_.whole(block)).data);
      for (Index row = 0; row < width_; row += size_)
        kernels::copy_matrix(hidden.from(row, first_output(row)), size_, out_.length(),
                             out.from(row, 0));
      out_.written(pass, out_.whole(block));
    });
  }

  void backward(const Pass& pass) const override {
    const Index each = (steps_ + 2) * width_ * lanes_;
    float* work = scratch_.work.data(pass.thread);
    // Of a layer's hidden states. Neighbouring layers take turns.
    const auto gradient_of = [&](Index layer) {
      return Matrix{work + (layer % 2 * each), lanes_, width_ * lanes_}.from(0, 1);
    };
    const Matrix given = as_matrix(out_, scratch_.output_gradient.data(pass.thread));
    const Matrix result = as_matrix(*in_.activation, scratch_.input_gradient.data(pass.thread));
    pass.for_blocks([&](Index block) {
      in_->read(pass, in_->whole(block), in_->packed(scratch_.input.data(pass.thread)));
      out_.read_gradient(pass, out_.whole(block), out_.packed(given.data));
      const Matrix top = gradient_of(runs_.back().layer);
      std::fill_n(top.from(0, -1).data, each, 0.0F);
      for (Index row = 0; row < width_; row += size_)
        kernels::copy_matrix(given.from(row, 0), size_, out_.length(),
                             top.from(row, first_output(row)));
      for (const auto& run : std::views::reverse(runs_)) {
        const Matrix gates = reverse(pass, block, run, gradient_of(run.layer), work + (2 * each));
        if (run.layer == 0 && !in_.needs_gradient(pass)) continue;
        run.of_input.backward(gates, steps_, run.layer == 0 ? result : gradient_of(run.layer - 1),
                              run.row + size_ < width_);
      }
      if (in_.needs_gradient(pass))
        in_.write_region(pass, in_->whole(block), in_->packed(result.data));
    });
  }

 private:
  // One direction of one layer.
  struct Run {
    Weights of_input;
    Weights of_hidden;
    Index layer;
    Index row;  // its first among the layer's hidden states; not 0 if it runs backwards
    Buffer<float> gates;
    Buffer<float> states;
    Buffer<float> squashed;  // or what a GRU has recalled

    // From a step to the one that is computed before it.
    Index back() const { return row == 0 ? -1 : 1; }
  };

  Matrix as_matrix(const Activation& activation, float* data) const {
    return {data, activation.length() * lanes_, lanes_};
  }

  Matrix sequence(const Buffer<float>& buffer, Index rows, Index block) const {
    return Matrix{buffer.data(), lanes_, rows * lanes_}.from(0, (block * (steps_ + 2)) + 1);
  }

  Index first_output(Index row) const { return gives_sequence_ || row > 0 ? 0 : steps_ - 1; }

  Matrix input_of(const Pass& pass, Index block, const Run& run) const {
    return run.layer == 0 ? as_matrix(*in_.activation, scratch_.input.data(pass.thread))
                          : sequence(hiddens_[run.layer - 1], width_, block);
  }

  Matrix hidden_of(Index block, const Run& run) const {
    return sequence(hiddens_[run.layer], width_, block).from(run.row, 0);
  }

  kernels::LstmCell lstm_cell(Index block, const Run& run, Index step) const {
    const Matrix states = sequence(run.states, size_, block);
    return {size_, sequence(run.gates, gates_, block).from(0, step).data,
            states.from(0, step + run.back()).data, states.from(0, step).data,
            sequence(run.squashed, size_, block).from(0, step).data};
  }

  kernels::GruCell gru_cell(Index block, const Run& run, Index step) const {
    return {size_, sequence(run.gates, gates_, block).from(0, step).data,
            hidden_of(block, run).from(0, step + run.back()).data,
            sequence(run.squashed, size_, block).from(0, step).data};
  }

  void advance(const Pass& pass, Index block, const Run& run) const {
    const Matrix gates = sequence(run.gates, gates_, block);
    const Matrix hidden = hidden_of(block, run);
    const Matrix recurrent{scratch_.work.data(pass.thread), lanes_};
    run.of_input.forward(pass, input_of(pass, block, run), steps_, gates);
    for (Index count = 0; count < steps_; ++count) {
      const Index step = run.row == 0 ? count : steps_ - 1 - count;
      run.of_hidden.forward(pass, hidden.from(0, step + run.back()), 1,
                            is_lstm_ ? gates.from(0, step) : recurrent, is_lstm_);
      float* next = hidden.from(0, step).data;
      if (is_lstm_) {
        kernels::advance_lstm(lstm_cell(block, run, step), run.of_hidden.bias(), next);
      } else {
        kernels::advance_gru(gru_cell(block, run, step), recurrent.data, next);
      }
    }
  }

  // Returns the gradient of the input's share of the gates, in `work`.
  Matrix reverse(const Pass& pass, Index block, const Run& run, const Matrix& gradient,
                 float* work) const {
    const Matrix gates{work + (size_ * lanes_), lanes_, gates_ * lanes_};
    const Matrix recurrent = gates.from(0, is_lstm_ ? 0 : steps_);
    std::fill_n(work, size_ * lanes_, 0.0F);  // the cell state's
    for (Index count = steps_ - 1; count >= 0; --count) {
      const Index step = run.row == 0 ? count : steps_ - 1 - count;
      const float* given = gradient.from(run.row, step).data;
      const Matrix earlier = gradient.from(run.row, step + run.back());
      if (is_lstm_) {
        kernels::reverse_lstm(lstm_cell(block, run, step), given, work, gates.from(0, step).data);
      } else {
        kernels::reverse_gru(gru_cell(block, run, step), given, earlier.data,
                             gates.from(0, step).data, recurrent.from(0, step).data);
      }
      if (count > 0) run.of_hidden.backward(recurrent.from(0, step), 1, earlier, true);
    }
    const float* by_sample = run.of_input.by_sample(pass, gates, steps_);
    const Index samples = pass.samples_in(block);
    run.of_input.add_weight_gradient(pass, input_of(pass, block, run), by_sample, steps_, samples);
    run.of_input.add_bias_gradient(pass, by_sample, steps_);
    if (!is_lstm_) by_sample = run.of_hidden.by_sample(pass, recurrent, steps_);
    run.of_hidden.add_weight_gradient(pass, hidden_of(block, run).from(0, run.back()), by_sample,
                                      steps_, samples);
    run.of_hidden.add_bias_gradient(pass, by_sample, steps_);
    return gates;
  }

  Index lanes_;
  Index steps_;
  Index size_;
  bool is_lstm_;
  Index gates_;  // of all units
  Index width_;  // of both directions
  bool gives_sequence_;
  std::vector<Run> runs_;
  std::vector<Buffer<float>> hiddens_;  // by layer
};

}  // namespace

std::unique_ptr<Stage> make_recurrent(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Recurrent>(plan, wiring);
}

}  // namespace trainhost::cpu
