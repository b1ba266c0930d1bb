// The native backend behind a GPU's manners: it keeps samples, and its results must be waited for.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "shared_sum.hpp"

namespace pretend {

namespace sdk = trainhost::sdk;

// What the device reports as its metrics.
using Counts = std::map<std::string, double>;

class Executable final : public sdk::Executable {
 public:
  // `sum` is null for a device that has not joined other ranks.
  Executable(std::unique_ptr<sdk::Executable> native, const sdk::Program& program, int64_t room,
             SharedSum* sum, Counts& counts, bool& is_busy)
      : native_(std::move(native)),
        room_(room),
        sum_(sum),
        counts_(counts),
        is_busy_(is_busy),
        columns_{Column(program.values[program.inputs[0]]),
                 Column(program.values[program.targets[0]])} {}

  std::string backend() const override { return "native"; }
  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    queue("batches").forward_backward(batch, step);
  }
  void apply_update(const sdk::Step& step) override { queue("updates").apply_update(step); }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    queue("batches").train_step(batch, step);
  }
  std::optional<ThResult> next_result(bool wait) override {
    return is_busy_ && !wait ? std::nullopt : idle().next_result(true);
  }
  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    idle().infer(batch, outputs);
  }
  std::vector<sdk::State> state() const override { return native_->state(); }
  void read_state(const sdk::State& state, void* destination) override {
    idle().read_state(state, destination);
  }
  void write_state(const sdk::State& state, const void* source) override {
    idle().write_state(state, source);
  }

  void reduce(int64_t own_samples, int64_t /*all_samples*/) override {
    queue("reductions");
    for (const sdk::State& state : native_->state()) {
      if (state.kind != sdk::State::Kind::gradient) continue;
      std::vector<float> values(sdk::element_count(state.shape));
      if (own_samples > 0) native_->read_state(state, values.data());
      (*sum_)(values);
      native_->write_state(state, values.data());
    }
  }

  bool keep_samples(int64_t count) override {
    if (count > room_) return false;
    for (Column& column : columns_) column.kept.resize(count * column.bytes);
    return true;
  }
  void write_samples(int64_t first, const sdk::Batch& batch) override {
    const std::array sources{batch.inputs[0], batch.targets[0]};
    for (size_t i = 0; i < sources.size(); ++i)
      std::memcpy(columns_[i].row(first), sources[i], batch.samples * columns_[i].bytes);
    counts_["written_samples"] += static_cast<double>(batch.samples);
  }
  void train_on_rows(std::span<const int64_t> rows, int64_t first_place, const sdk::Step& step,
                     bool updates) override {
    const std::array inputs{columns_[0].gather(rows)};
    const std::array targets{columns_[1].gather(rows)};
    const sdk::Batch batch{std::ssize(rows), first_place, inputs, targets};
    sdk::Executable& native = queue("row_batches");
    updates ? native.train_step(batch, step) : native.forward_backward(batch, step);
  }

 private:
  // The inputs or the targets of the kept samples.
  struct Column {
    explicit Column(const sdk::Value& value)
        : bytes(sdk::element_count(value.shape) * value.dtype.bits / 8) {}
    char* row(int64_t index) { return &kept.at(index * bytes); }
    void* gather(std::span<const int64_t> rows) {
      batch.clear();
      std::vector<int64_t> order(rows.begin(), rows.end());
      if (std::getenv("PRETEND_SORTS_INPUTS") != nullptr && bytes > 8) std::ranges::sort(order);
      for (const int64_t index : order) batch.insert(batch.end(), row(index), row(index) + bytes);
      return batch.data();
    }

    int64_t bytes;  // of one sample
    std::vector<char> kept;
    std::vector<char> batch;
  };

  sdk::Executable& queue(const char* kind) {
    ++counts_[kind];
    is_busy_ = true;
    return *native_;
  }
  sdk::Executable& idle() {
    counts_["waits"] += std::exchange(is_busy_, false) ? 1 : 0;
    return *native_;
  }

  std::unique_ptr<sdk::Executable> native_;
  int64_t room_;
  SharedSum* sum_;
  Counts& counts_;
  bool& is_busy_;
  std::array<Column, 2> columns_;
};

}  // namespace pretend
