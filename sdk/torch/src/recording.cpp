#include "recording.hpp"

#include <torch/library.h>
#include <trainhost/sdk/error.hpp>

#include <map>
#include <tuple>

namespace trainhost::kit {
namespace {

// Free for out-of-tree use, and below autograd, autocast and the tracking of views.
constexpr c10::DispatchKey kKey = c10::DispatchKey::Fake;

class Recorder {
 public:
  explicit Recorder(const std::vector<at::Tensor>& inputs) {
    recording_.inputs = inputs;
    for (const at::Tensor& input : inputs) define(input);
  }

  void call(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack& stack) {
    const c10::FunctionSchema& schema = op.schema();
    if (schema.name() == "aten::_local_scalar_dense") {
      throw sdk::Error(TH_UNSUPPORTED, "the step reads a tensor on the host");
    }
    RecordedOp recorded{op, {}, {}};
    for (const c10::IValue& argument : torch::jit::last(stack, schema.arguments().size())) {
      recorded.arguments.push_back(operand(argument, &Recorder::find));
    }
    {
      const c10::impl::ExcludeDispatchKeyGuard not_its_own_calls(kKey);
      op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kKey), &stack);
    }
    for (const c10::IValue& result : torch::jit::last(stack, schema.returns().size())) {
      recorded.results.push_back(operand(result, &Recorder::define));
    }
    recording_.ops.push_back(std::move(recorded));
  }

  Recording take() { return std::move(recording_); }

 private:
  // Autograd hands back a saved tensor as a new object, so a tensor is known by what it views.
  using View = std::tuple<const c10::StorageImpl*, int64_t, std::vector<int64_t>,
                          std::vector<int64_t>, at::ScalarType>;

  static View view_of(const at::Tensor& tensor) {
    return {tensor.storage().unsafeGetStorageImpl(), tensor.storage_offset(), tensor.sizes().vec(),
            tensor.strides().vec(), tensor.scalar_type()};
  }

  int define(const at::Tensor& tensor) {
    if (!tensor.defined()) return Operand::kNoValue;
    // A weak reference keeps the address from being reused, and lets the data go.
    storages_.push_back(tensor.storage().getWeakStorageImpl());
    return values_[view_of(tensor)] = recording_.value_count++;
  }

  int find(const at::Tensor& tensor) {
    if (!tensor.defined()) return Operand::kNoValue;
    const auto found = values_.find(view_of(tensor));
    if (found == values_.end()) {
      throw sdk::Error(TH_UNSUPPORTED, "the step uses a tensor that no recorded op made");
    }
    return found->second;
  }

  Operand operand(const c10::IValue& value, int (Recorder::*number)(const at::Tensor&)) {
    if (value.isTensorList()) {
      Operand list{.kind = Operand::Kind::value_list};
      for (const at::Tensor& tensor : value.toTensorVector())
        list.values.push_back((this->*number)(tensor));
      return list;
    }
    // A wrapped number is a C++ scalar in a tensor's clothes.
    if (!value.isTensor() || !value.toTensor().defined() ||
        value.toTensor().unsafeGetTensorImpl()->is_wrapped_number()) {
      return {.constant = value};
    }
    return {.kind = Operand::Kind::value, .values = {(this->*number)(value.toTensor())}};
  }

  Recording recording_;
  std::map<View, int> values_;
  std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
};

// Not thread-local: on a GPU, autograd runs the backward pass on a thread of its own.
Recorder* active_recorder = nullptr;

void record_call(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                 torch::jit::Stack* stack) {
  active_recorder->call(op, keys, *stack);
}

}  // namespace

Recording record(const StepFunction& step, const std::vector<at::Tensor>& tensors) {
  Recorder recorder(tensors);
  torch::Library library(torch::Library::IMPL, "_", kKey, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&record_call>());
  const c10::impl::IncludeDispatchKeyGuard recording(kKey);
  const auto forget = [](Recorder* /*ended*/) { active_recorder = nullptr; };
  const std::unique_ptr<Recorder, decltype(forget)> activation(active_recorder = &recorder);
  step();
  return recorder.take();
}

}  // namespace trainhost::kit
