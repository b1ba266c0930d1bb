#include "executable_calls.hpp"

#include <algorithm>
#include <utility>

#include "guarded.hpp"

ThExecutable::ThExecutable(std::unique_ptr<trainhost::sdk::Executable> compiled,
                           trainhost::sdk::Program source, int64_t most_samples)
    : executable(std::move(compiled)),
      program(std::move(source)),
      max_samples(most_samples),
      state(executable->state()),
      inputs(program.inputs.size()),
      targets(program.targets.size()),
      outputs(program.outputs.size()),
      groups(program.group_count) {
  for (const trainhost::sdk::State& entry : state) {
    state_infos.push_back({sizeof(ThStateInfo), entry.dtype, entry.name.c_str(),
                           trainhost::sdk::array_of(entry.shape)});
  }
}

namespace trainhost::sdk {
namespace {

bool is_compact(const DLTensor& tensor) {
  if (tensor.strides == nullptr) return true;
  int64_t stride = 1;
  for (int32_t axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

// `samples` is 0 for a tensor without a batch dimension.
void* checked_data(const DLTensor& tensor, const std::string& name, DLDataType dtype,
                   int64_t samples, const Shape& shape) {
  const std::span<const int64_t> given(tensor.shape, tensor.ndim);
  const size_t skipped = samples > 0 ? 1 : 0;
  if (given.size() != shape.size() + skipped || (samples > 0 && given[0] != samples) ||
      !std::ranges::equal(given.subspan(skipped), shape)) {
    Shape wanted = shape;
    if (samples > 0) wanted.insert(wanted.begin(), samples);
    throw Error(TH_INVALID, name + " has shape " + describe(given) + ", not " + describe(wanted));
  }
  if (!same_type(tensor.dtype, dtype)) throw Error(TH_INVALID, name + " has the wrong data type");
  if (tensor.device.device_type != kDLCPU || tensor.data == nullptr || !is_compact(tensor)) {
    throw Error(TH_INVALID, name + " is not a compact tensor in host memory");
  }
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

void* find_data(const ThBatch& batch, const Value& value) {
  for (size_t i = 0; i < batch.tensors.count; ++i) {
    const auto named = element_at<ThNamedTensor>(batch.tensors, i);
    if (text_of(named.name) == value.name) {
      return checked_data(named.tensor, value.name, value.dtype, batch.samples, value.shape);
    }
  }
  throw Error(TH_INVALID, "the batch has no tensor called " + value.name);
}

void check_batch_size(const ThExecutable& self, int64_t samples) {
  if (samples < 1 || samples > self.max_samples) {
    throw Error(TH_INVALID, "a batch of " + std::to_string(samples) + " samples is outside 1 to " +
                                std::to_string(self.max_samples));
  }
}

std::span<void* const> tensors_of(const ThExecutable& self, const ThBatch& batch,
                                  const std::vector<int32_t>& values, std::vector<void*>& data) {
  check_batch_size(self, batch.samples);
  for (size_t i = 0; i < values.size(); ++i) {
    data[i] = find_data(batch, self.program.values[values[i]]);
  }
  return data;
}

Batch read_batch(ThExecutable& self, const ThBatch* theirs, bool with_targets) {
  const ThBatch batch = read_record(theirs);
  return {.samples = batch.samples,
          .first_place = batch.first_place,
          .inputs = tensors_of(self, batch, self.program.inputs, self.inputs),
          .targets = with_targets ? tensors_of(self, batch, self.program.targets, self.targets)
                                  : std::span<void* const>()};
}

Step read_step(ThExecutable& self, const ThStep* theirs, int64_t samples) {
  ThStep settings = read_record(theirs);
  if (settings.groups.count != self.groups.size()) {
    throw Error(TH_INVALID, "the step has " + std::to_string(settings.groups.count) +
                                " groups, and the program " + std::to_string(self.groups.size()));
  }
  for (size_t i = 0; i < self.groups.size(); ++i) {
    self.groups[i] = element_at<ThGroup>(settings.groups, i);
  }
  if (settings.loss_factor == 0) settings.loss_factor = 1.0 / static_cast<double>(samples);
  return {settings, self.groups};
}

const State& find_state(const ThExecutable& self, const char* name) {
  const auto found = std::ranges::find(self.state, text_of(name), &State::name);
  if (found == self.state.end()) {
    throw Error(TH_INVALID, "there is no state called " + std::string(text_of(name)));
  }
  return *found;
}

void destroy(ThExecutable* self) {
  delete self;
}

template <void (Executable::*Call)(const Batch&, const Step&)>
ThStatus run_batch(ThExecutable* self, const ThBatch* theirs, const ThStep* step, ThError* error) {
  return guarded(error, [&] {
    const Batch batch = read_batch(*self, theirs, true);
    (*self->executable.*Call)(batch, read_step(*self, step, batch.samples));
  });
}

ThStatus apply_update(ThExecutable* self, const ThStep* step, ThError* error) {
  return guarded(error, [&] { self->executable->apply_update(read_step(*self, step, 1)); });
}

ThStatus next_result(ThExecutable* self, int32_t wait, ThResult* result, int32_t* found,
                     ThError* error) {
  return guarded(error, [&] {
    const std::optional<ThResult> next = self->executable->next_result(wait != 0);
    *found = next ? 1 : 0;
    if (next) write_record(*next, result);
  });
}

ThStatus infer(ThExecutable* self, const ThBatch* theirs, const ThBatch* outputs, ThError* error) {
  return guarded(error, [&] {
    const Batch batch = read_batch(*self, theirs, false);
    ThBatch results = read_record(outputs);
    results.samples = batch.samples;
    self->executable->infer(batch,
                            tensors_of(*self, results, self->program.outputs, self->outputs));
  });
}

template <auto Call>
ThStatus copy_state(ThExecutable* self, const char* name, const DLTensor* tensor, ThError* error) {
  return guarded(error, [&] {
    const State& state = find_state(*self, name);
    (*self->executable.*Call)(state,
                              checked_data(*tensor, state.name, state.dtype, 0, state.shape));
  });
}

ThStatus time_layers(ThExecutable* self, const ThBatch* theirs, const ThStep* step,
                     ThLayerTime* const* layers, ThError* error) {
  return guarded(error, [&] {
    const Batch batch = read_batch(*self, theirs, true);
    const std::vector<ThLayerTime> times =
        self->executable->time_layers(batch, read_step(*self, step, batch.samples));
    for (size_t i = 0; i < std::min(times.size(), self->program.nodes.size() + 1); ++i) {
      write_record(times[i], layers[i]);
    }
  });
}

ThStatus keep_samples(ThExecutable* self, int64_t count, int32_t* kept, ThError* error) {
  return guarded(error, [&] {
    if (count < 1) throw Error(TH_INVALID, "the samples to keep must be at least 1");
    self->kept_samples = 0;
    if (self->executable->keep_samples(count)) self->kept_samples = count;
    *kept = self->kept_samples > 0 ? 1 : 0;
  });
}

void check_row(const ThExecutable& self, int64_t row) {
  if (row < 0 || row >= self.kept_samples) {
    throw Error(TH_INVALID, "row " + std::to_string(row) + " is not among the " +
                                std::to_string(self.kept_samples) + " kept samples");
  }
}

ThStatus write_samples(ThExecutable* self, int64_t first, const ThBatch* theirs, ThError* error) {
  return guarded(error, [&] {
    const Batch batch = read_batch(*self, theirs, true);
    check_row(*self, first);
    check_row(*self, first + batch.samples - 1);
    self->executable->write_samples(first, batch);
  });
}

ThStatus train_on_rows(ThExecutable* self, const ThRows* theirs, const ThStep* step,
                       ThError* error) {
  return guarded(error, [&] {
    const ThRows batch = read_record(theirs);
    const auto samples = static_cast<int64_t>(batch.rows.count);
    check_batch_size(*self, samples);
    const std::span rows(static_cast<const int64_t*>(batch.rows.data), batch.rows.count);
    for (const int64_t row : rows) check_row(*self, row);
    self->executable->train_on_rows(rows, batch.first_place, read_step(*self, step, samples),
                                    batch.updates != 0);
  });
}

}  // namespace

const ThSampleCalls* sample_calls() noexcept {
  static constexpr ThSampleCalls kCalls{sizeof(ThSampleCalls), keep_samples, write_samples,
                                        train_on_rows};
  return &kCalls;
}

const ThProfileCalls* profile_calls() noexcept {
  static constexpr ThProfileCalls kCalls{sizeof(ThProfileCalls), time_layers};
  return &kCalls;
}

const ThExecutableCalls* executable_calls() noexcept {
  static constexpr ThExecutableCalls kCalls{
      .struct_size = sizeof(ThExecutableCalls),
      .destroy = destroy,
      .forward_backward = run_batch<&Executable::forward_backward>,
      .apply_update = apply_update,
      .train_step = run_batch<&Executable::train_step>,
      .next_result = next_result,
      .infer = infer,
      .read_state = copy_state<&Executable::read_state>,
      .write_state = copy_state<&Executable::write_state>};
  return &kCalls;
}

}  // namespace trainhost::sdk
