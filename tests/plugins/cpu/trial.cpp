#include "plugins/cpu/trial.hpp"

#include <istream>
#include <sstream>
#include <type_traits>

#include "native/kernels/layout.hpp"

namespace trainhost::testing {
namespace {

// Writes values to an ostream, or reads them from an istream.
template <class Stream>
struct Archive {
  static constexpr bool kReads = std::is_same_v<Stream, std::istream>;

  template <class... Values>
  void all(Values&... values) {
    (one(values), ...);
  }

  template <class Plain>
    requires std::is_trivially_copyable_v<Plain>
  void one(Plain& value) {
    if constexpr (kReads) {
      stream.read(reinterpret_cast<char*>(&value), sizeof value);
    } else {
      stream.write(reinterpret_cast<char*>(&value), sizeof value);
    }
  }

  template <class List>
    requires requires(List list) { list.resize(1); }
  void one(List& list) {
    uint64_t size = list.size();
    one(size);
    list.resize(size);
    for (auto& item : list) one(item);
  }

  template <class Value, class Order>
  void one(std::map<std::string, Value, Order>& map) {
    std::vector<std::string> keys;
    keys.reserve(map.size());
    for (const auto& entry : map) keys.push_back(entry.first);
    one(keys);
    for (const std::string& key : keys) one(map[key]);
  }

  void one(sdk::Attribute& attribute) {
    uint64_t kind = attribute.index();
    one(kind);
    if (kReads && kind == 1) attribute = std::vector<double>();
    if (kReads && kind == 2) attribute = std::string();
    std::visit([&](auto& value) { this->one(value); }, attribute);
  }

  void one(sdk::Value& v) { all(v.name, v.shape, v.dtype); }
  void one(sdk::Variable& v) { all(v.name, v.shape, v.is_parameter, v.group); }
  void one(sdk::Node& n) { all(n.name, n.op, n.inputs, n.outputs, n.variables, n.attributes); }
  void one(Samples& s) { all(s.inputs, s.labels, s.targets); }
  void one(sdk::Program& p) {
    all(p.values, p.variables, p.nodes, p.inputs, p.targets, p.outputs, p.loss, p.optimizer,
        p.group_count, p.seed);
  }
  void one(Trial& t) {
    all(t.description, t.program, t.weights, t.samples, t.full_batch, t.frozen_statistics,
        t.precision, t.expected, t.tolerances);
  }

  Stream& stream;
};

}  // namespace

Tensors run_trial(const Trial& trial, Runner& runner) {
  std::vector<float> output = runner.infer(trial.samples);
  runner.step.update = kTrialUpdate;
  runner.groups[0].frozen_statistics = trial.frozen_statistics;
  const ThResult result = runner.forward_backward(trial.samples);
  Tensors tensors = runner.state();
  tensors["loss"] = {static_cast<float>(result.loss_sum)};
  tensors["output"] = std::move(output);
  return tensors;
}

Tensors check_runner(const Trial& trial, Runner& runner, const std::string& label,
                     std::vector<std::string>& faults) {
  runner.forward_backward(trial.full_batch);
  for (size_t i = 0; i < trial.weights.size(); ++i)
    runner.write(trial.program.variables[i].name, trial.weights[i]);
  Tensors found = run_trial(trial, runner);
  for (const auto& [name, tolerance] : trial.tolerances) {
    const double difference = largest_difference(found.at(name), trial.expected.at(name));
    if (difference <= tolerance) continue;
    std::ostringstream fault;
    fault << label << ": " << name << " is off by " << difference << ", which is over "
          << tolerance;
    faults.push_back(fault.str());
  }
  return found;
}

std::vector<std::string> check_native(const Trial& trial) {
  std::vector<std::string> faults;
  // Left to choose, the backend takes narrower vectors for a few samples.
  std::vector<std::string> sets = cpu::kernels::instruction_sets();
  if (trial.full_batch.labels.size() <= 4) sets.emplace_back();
  for (const std::string& instruction_set : sets) {
    cpu::kernels::use_instruction_set(instruction_set);
    if (!instruction_set.empty() && cpu::kernels::instruction_set() != instruction_set)
      faults.push_back(instruction_set + " was asked for, and is not in use");
    for (const int threads : {1, 2, 3, 16}) {
      if (threads % 2 == 0 && instruction_set != cpu::kernels::instruction_sets().front()) continue;
      Runner native = Runner::native(trial.program, trial.weights,
                                     std::ssize(trial.full_batch.labels), threads, trial.precision);
      check_runner(trial, native, instruction_set + ", " + std::to_string(threads) + " threads",
                   faults);
    }
  }
  cpu::kernels::use_instruction_set("");
  return faults;
}

void write_trial(std::ostream& file, Trial trial) {
  Archive<std::ostream>{file}.one(trial);
}

Trial read_trial(std::istream& file) {
  Trial trial;
  Archive<std::istream>{file}.one(trial);
  return trial;
}

}  // namespace trainhost::testing
