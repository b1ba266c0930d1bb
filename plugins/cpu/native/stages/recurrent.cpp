// An LSTM or a GRU. With a block for each thread, a thread takes its own through all steps and
// layers. With fewer, each layer has rounds: threads share the steps of the products that need no
// order, and the directions and the units of the recurrence, which then has a round for each step.
#include <algorithm>
#include <ranges>

#include "native/kernels/cells.hpp"
#include "native/kernels/moves.hpp"
#include "native/stages/stage.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Matrix;

// Fewer units than this would not pay for a wait at every step.
constexpr Index kLeastUnits = 48;

// Sequences are matrices with a column a step. Those of states have a column of zeros before the
// first step and after the last, where the two directions start. A count is a step in the order of
// its direction.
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
        directions_(width_ / size_),
        gives_sequence_(wiring.node.integer("return_sequences") != 0),
        has_rounds_(plan.max_blocks < plan.threads),
        slices_(std::max<Index>(
            std::min(plan.threads / (plan.max_blocks * directions_), size_ / kLeastUnits), 1)),
        tile_(has_rounds_ ? plan.tile_size(steps_, gates_, 1)
                          : plan.cached_size(steps_, 16 * gates_, 8)),
        work_(has_rounds_ ? plan.between_rounds : plan.scratch.work) {
    const auto sequence = [&](Index rows) {
      return plan.arena.reserve<float>(Use::activations,
                                       plan.max_blocks * (steps_ + 2) * rows * lanes_);
    };
    const std::vector<int32_t>& variables = wiring.node.variables;
    for (size_t first = 0; first < variables.size(); first += 4) {
      const auto index = static_cast<Index>(first / 4);
      if (index % directions_ == 0) hiddens_.push_back(sequence(width_));
      runs_.push_back({{plan, variables.at(first), variables.at(first + 2)},
                       {plan, variables.at(first + 1), variables.at(first + 3)},
                       index / directions_,
                       index % directions_ * size_,
                       sequence(gates_),
                       sequence(is_lstm_ ? size_ : 0),
                       sequence(size_)});
      runs_.back().of_input.reserve(plan, tile_);
    }
    scratch_.input.fit(std::max(in_->elements(), gates_) * lanes_);
    scratch_.input_gradient.fit(in_->elements() * lanes_);
    scratch_.output_gradient.fit(out_.elements() * lanes_);
    work_.fit(work_floats() * (has_rounds_ ? plan.max_blocks : 1));
  }

  bool crosses_blocks() const override { return has_rounds_; }
  Index rounds(bool /*is_backward*/) const override {
    return has_rounds_ ? (std::ssize(hiddens_) * rounds_in_layer()) + 1 : 1;
  }

  void forward(const Pass& pass) const override {
    if (has_rounds_) return run_round(pass, pass.round, false);
    pass.for_blocks([&](Index block) {
      for (const Run& run : runs_) {
        for (Index tile = 0; tile * tile_ < steps_; ++tile) {
          const Range counts = tile_of(steps_, tile, tile_);
          project(pass, block, run, steps_of(run, counts));
          advance(pass, block, run, counts, {0, size_});
        }
      }
      write_output(pass, block);
    });
  }

  void backward(const Pass& pass) const override {
    if (has_rounds_) return run_round(pass, rounds(true) - 1 - pass.round, true);
    pass.for_blocks([&](Index block) {
      read_output_gradient(pass, block);
      for (const Run& run : std::views::reverse(runs_)) {
        for (Index tile = divide_up(steps_, tile_) - 1; tile >= 0; --tile) {
          const Range counts = tile_of(steps_, tile, tile_);
          reverse(pass, block, run, counts, {0, size_});
          learn(pass, block, run, steps_of(run, counts));
        }
      }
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

  // A run's gradients in one block.
  struct Gradients {
    Matrix hidden;
    float* state;
    Matrix of_input;  // the gates' share that the input gives
    Matrix of_hidden;
  };

  Index rounds_in_layer() const { return 1 + (slices_ > 1 ? steps_ : 1); }

  // The backward pass has the forward pass's rounds in reverse.
  void run_round(const Pass& pass, Index round, bool is_backward) const {
    const Index layer = round / rounds_in_layer();
    const Index within = round % rounds_in_layer();
    if (layer == std::ssize(hiddens_)) {
      return pass.for_blocks([&](Index block) {
        is_backward ? read_output_gradient(pass, block) : write_output(pass, block);
      });
    }
    const auto runs = std::span(runs_).subspan(layer * directions_, directions_);
    if (within == 0) {
      return pass.for_tiles(steps_, tile_, [&](Index block, Range steps) {
        for (const Run& run : std::views::reverse(runs))
          is_backward ? learn(pass, block, run, steps) : project(pass, block, run, steps);
      });
    }
    const Range counts = slices_ > 1 ? Range{within - 1, within} : Range{0, steps_};
    pass.for_tiles(directions_ * slices_, 1, [&](Index block, Range item) {
      const Run& run = runs[item.first / slices_];
      const Range units = part_of(size_, item.first % slices_, slices_);
      is_backward ? reverse(pass, block, run, counts, units)
                  : advance(pass, block, run, counts, units);
    });
  }

  Index step_of(const Run& run, Index count) const {
    return run.row == 0 ? count : steps_ - 1 - count;
  }
  Range steps_of(const Run& run, Range counts) const {
    return run.row == 0 ? counts : Range{steps_ - counts.end, steps_ - counts.first};
  }
  Index first_output(Index row) const { return gives_sequence_ || row > 0 ? 0 : steps_ - 1; }

  Matrix as_matrix(const Activation& activation, float* data) const {
    return {data, activation.length() * lanes_, lanes_};
  }
  Matrix sequence(const Buffer<float>& buffer, Index rows, Index block) const {
    return Matrix{buffer.data(), lanes_, rows * lanes_}.from(0, (block * (steps_ + 2)) + 1);
  }
  Matrix hidden_of(Index block, const Run& run) const {
    return sequence(hiddens_[run.layer], width_, block).from(run.row, 0);
  }

  // The work of a block is the gradients of two layers' hidden states, since neighbouring layers
  // take turns, and then those of each direction's cell state and gates.
  Index hidden_floats() const { return (steps_ + 2) * width_ * lanes_; }
  Index run_floats() const { return (size_ + ((is_lstm_ ? 1 : 2) * steps_ * gates_)) * lanes_; }
  Index work_floats() const {
    return (2 * hidden_floats()) + ((has_rounds_ ? directions_ : 1) * run_floats());
  }
  float* work_of(const Pass& pass, Index block) const {
    return has_rounds_ ? work_.data() + (block * work_floats()) : work_.data(pass.thread);
  }
  Matrix hidden_gradient(const Pass& pass, Index block, Index layer) const {
    return Matrix{work_of(pass, block) + (layer % 2 * hidden_floats()), lanes_, width_ * lanes_}
        .from(0, 1);
  }
  Gradients gradients_of(const Pass& pass, Index block, const Run& run) const {
    float* state = work_of(pass, block) + (2 * hidden_floats()) +
                   (has_rounds_ && run.row > 0 ? run_floats() : 0);
    const Matrix gates{state + (size_ * lanes_), lanes_, gates_ * lanes_};
    return {hidden_gradient(pass, block, run.layer).from(run.row, 0), state, gates,
            gates.from(0, is_lstm_ ? 0 : steps_)};
  }

  // From the first of the steps on.
  Matrix read_input(const Pass& pass, Index block, const Run& run, Range steps) const {
    if (run.layer > 0) return sequence(hiddens_[run.layer - 1], width_, block).from(0, steps.first);
    const Matrix input{scratch_.input.data(pass.thread), steps.size() * lanes_, lanes_};
    in_->read(pass, {block, {0, in_->channels()}, steps}, {input.data, input.row});
    return input;
  }

  void write_output(const Pass& pass, Index block) const {
    const Matrix hidden = sequence(hiddens_.back(), width_, block);
    const Matrix out = as_matrix(out_, out_.raw(out_.whole(block)).data);
    for (Index row = 0; row < width_; row += size_)
      kernels::copy_matrix(hidden.from(row, first_output(row)), size_, out_.length(),
                           out.from(row, 0));
    out_.written(pass, out_.whole(block));
  }

  void read_output_gradient(const Pass& pass, Index block) const {
    const Matrix given = as_matrix(out_, scratch_.output_gradient.data(pass.thread));
    out_.read_gradient(pass, out_.whole(block), out_.packed(given.data));
    const Matrix top = hidden_gradient(pass, block, runs_.back().layer);
    std::fill_n(top.from(0, -1).data, hidden_floats(), 0.0F);
    for (Index row = 0; row < width_; row += size_)
      kernels::copy_matrix(given.from(row, 0), size_, out_.length(),
                           top.from(row, first_output(row)));
  }

  kernels::LstmCell lstm_cell(Index block, const Run& run, Index step, Range units) const {
    const Matrix states = sequence(run.states, size_, block).from(units.first, step);
    return {size_,
            units.size(),
            sequence(run.gates, gates_, block).from(units.first, step).data,
            states.from(0, run.back()).data,
            states.data,
            sequence(run.squashed, size_, block).from(units.first, step).data};
  }

  kernels::GruCell gru_cell(Index block, const Run& run, Index step, Range units) const {
    return {size_, units.size(), sequence(run.gates, gates_, block).from(units.first, step).data,
            hidden_of(block, run).from(units.first, step + run.back()).data,
            sequence(run.squashed, size_, block).from(units.first, step).data};
  }

  // Gives the gates the input's share.
  void project(const Pass& pass, Index block, const Run& run, Range steps) const {
    run.of_input.forward(pass, read_input(pass, block, run, steps), steps.size(),
                         sequence(run.gates, gates_, block).from(0, steps.first));
  }

  void advance(const Pass& pass, Index block, const Run& run, Range counts, Range units) const {
    const Matrix gates = sequence(run.gates, gates_, block);
    const Matrix hidden = hidden_of(block, run);
    const Matrix recurrent{scratch_.input.data(pass.thread), lanes_};
    // A slice of the units has a part of each gate's rows.
    const Range rows = slices_ > 1 ? units : Range{0, gates_};
    for (Index count = counts.first; count < counts.end; ++count) {
      const Index step = step_of(run, count);
      for (Index gate = 0; gate < gates_; gate += slices_ > 1 ? size_ : gates_)
        run.of_hidden.forward(pass, hidden.from(0, step + run.back()), 1,
                              is_lstm_ ? gates.from(0, step) : recurrent, is_lstm_,
                              rows.shifted(gate));
      float* next = hidden.from(units.first, step).data;
      if (is_lstm_) {
        kernels::advance_lstm(lstm_cell(block, run, step, units),
                              run.of_hidden.bias() + units.first, next);
      } else {
        kernels::advance_gru(gru_cell(block, run, step, units), recurrent.from(units.first, 0).data,
                             next);
      }
    }
  }

  // Leaves the gradients of the gates.
  void reverse(const Pass& pass, Index block, const Run& run, Range counts, Range units) const {
    const Gradients of = gradients_of(pass, block, run);
    float* state = of.state + (units.first * lanes_);
    for (Index count = counts.end - 1; count >= counts.first; --count) {
      const Index step = step_of(run, count);
      if (count + 1 == steps_) {
        std::fill_n(state, units.size() * lanes_, 0.0F);
      } else {
        run.of_hidden.backward(pass, of.of_hidden.from(0, step - run.back()), 1,
                               of.hidden.from(0, step), true, units);
      }
      const Matrix given = of.hidden.from(units.first, step);
      float* gates = of.of_input.from(units.first, step).data;
      if (is_lstm_) {
        kernels::reverse_lstm(lstm_cell(block, run, step, units), given.data, state, gates);
      } else {
        kernels::reverse_gru(gru_cell(block, run, step, units), given.data,
                             given.from(0, run.back()).data, gates,
                             of.of_hidden.from(units.first, step).data);
      }
    }
  }

  // From the gates' gradients to the weights' and the input's, which the last direction starts.
  void learn(const Pass& pass, Index block, const Run& run, Range steps) const {
    const Gradients of = gradients_of(pass, block, run);
    const Matrix gates = of.of_input.from(0, steps.first);
    const Index count = steps.size();
    const Index samples = pass.samples_in(block);
    const float* by_sample = run.of_input.by_sample(pass, gates, count);
    run.of_input.add_weight_gradient(pass, read_input(pass, block, run, steps), by_sample, count,
                                     samples);
    run.of_input.add_bias_gradient(pass, by_sample, count);
    if (!is_lstm_)
      by_sample = run.of_hidden.by_sample(pass, of.of_hidden.from(0, steps.first), count);
    run.of_hidden.add_weight_gradient(pass, hidden_of(block, run).from(0, steps.first + run.back()),
                                      by_sample, count, samples);
    run.of_hidden.add_bias_gradient(pass, by_sample, count);

    const bool adds = run.row + size_ < width_;
    if (run.layer > 0)
      return run.of_input.backward(pass, gates, count,
                                   hidden_gradient(pass, block, run.layer - 1).from(0, steps.first),
                                   adds);
    if (!in_.needs_gradient(pass)) return;
    const Matrix result =
        as_matrix(*in_.activation, scratch_.input_gradient.data(pass.thread)).from(0, steps.first);
    run.of_input.backward(pass, gates, count, result, adds);
    if (run.row == 0)
      in_.write_region(pass, {block, {0, in_->channels()}, steps}, {result.data, result.row});
  }

  Index lanes_;
  Index steps_;
  Index size_;
  bool is_lstm_;
  Index gates_;  // of all units
  Index width_;  // of both directions
  Index directions_;
  bool gives_sequence_;
  bool has_rounds_;
  Index slices_;  // of the units
  Index tile_;    // steps
  Buffer<float> work_;
  std::vector<Run> runs_;
  std::vector<Buffer<float>> hiddens_;  // by layer
};

}  // namespace

std::unique_ptr<Stage> make_recurrent(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Recurrent>(plan, wiring);
}

}  // namespace trainhost::cpu
