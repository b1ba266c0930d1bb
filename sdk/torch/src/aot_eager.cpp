#include <ATen/core/LegacyTypeDispatch.h>
#include <trainhost/torch/backends.hpp>

#include "recording.hpp"

namespace trainhost::kit {
namespace {

class Replay {
 public:
  explicit Replay(Recording recording)
      : recording_(std::move(recording)), releases_(recording_.ops.size()) {
    std::vector<size_t> last_use(recording_.value_count);
    for (size_t index = 0; index < recording_.ops.size(); ++index) {
      const RecordedOp& op = recording_.ops[index];
      for (const std::vector<Operand>* operands : {&op.arguments, &op.results}) {
        for (const Operand& operand : *operands) {
          for (const int value : operand.values) {
            if (value != Operand::kNoValue) last_use[value] = index;
          }
        }
      }
    }
    for (int value = 0; value < recording_.value_count; ++value)
      releases_[last_use[value]].push_back(value);
  }

  void operator()() const {
    const at::AutoDispatchBelowADInplaceOrView without_autograd;
    std::vector<at::Tensor> values = recording_.inputs;
    values.resize(recording_.value_count);
    torch::jit::Stack stack;
    for (size_t index = 0; index < recording_.ops.size(); ++index) {
      const RecordedOp& op = recording_.ops[index];
      for (const Operand& argument : op.arguments) stack.push_back(load(argument, values));
      op.op.callBoxed(stack);
      for (size_t i = 0; i < op.results.size(); ++i) store(op.results[i], stack[i], values);
      stack.clear();
      for (const int value : releases_[index]) values[value].reset();
    }
  }

 private:
  static c10::IValue load(const Operand& operand, const std::vector<at::Tensor>& values) {
    if (operand.kind == Operand::Kind::constant) return operand.constant;
    if (operand.kind == Operand::Kind::value) return values[operand.values[0]];
    c10::List<at::Tensor> list;
    for (const int value : operand.values) {
      list.push_back(value == Operand::kNoValue ? at::Tensor() : values[value]);
    }
    return list;
  }

  static void store(const Operand& operand, const c10::IValue& result,
                    std::vector<at::Tensor>& values) {
    for (size_t i = 0; i < operand.values.size(); ++i) {
      if (operand.values[i] == Operand::kNoValue) continue;
      values[operand.values[i]] =
          operand.kind == Operand::Kind::value ? result.toTensor() : result.toTensorList().get(i);
    }
  }

  Recording recording_;
  std::vector<std::vector<int>> releases_;  // for each op, the values that nothing needs after it
};

}  // namespace

StepCompiler aot_eager() {
  const auto compile = [](const StepFunction& step, const std::vector<at::Tensor>& tensors) {
    return StepFunction(Replay(record(step, tensors)));
  };
  return {"aot_eager", compile, true};
}

}  // namespace trainhost::kit
