#include "device/workload_probe.hpp"

#include <bit>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "device/probe.hpp"

// Both ends are the same program, so the ABI's structs without pointers travel as their bytes.
template <class Record>
  requires std::is_same_v<Record, DLDataType> || std::is_same_v<Record, ThGroup> ||
           std::is_same_v<Record, ThMemoryEstimate>
struct nlohmann::adl_serializer<Record> {
  using Bytes = std::array<uint8_t, sizeof(Record)>;

  static void to_json(json& out, const Record& record) {
    Bytes bytes{};
    std::memcpy(bytes.data(), &record, sizeof record);
    out = bytes;
  }
  static void from_json(const json& in, Record& record) {
    record = std::bit_cast<Record>(in.get<Bytes>());
  }
};

template <>
struct nlohmann::adl_serializer<trainhost::sdk::Attribute> {
  static void to_json(json& out, const trainhost::sdk::Attribute& attribute) {
    std::visit([&](const auto& value) { out = json::array({attribute.index(), value}); },
               attribute);
  }
  static void from_json(const json& in, trainhost::sdk::Attribute& attribute) {
    if (in.at(0) == 0) attribute = in.at(1).get<std::vector<int64_t>>();
    if (in.at(0) == 1) attribute = in.at(1).get<std::vector<double>>();
    if (in.at(0) == 2) attribute = in.at(1).get<std::string>();
  }
};

namespace trainhost {
namespace sdk {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Value, name, shape, dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variable, name, shape, is_parameter, group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Node, name, op, inputs, outputs, variables, attributes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, values, variables, nodes, inputs, targets, outputs,
                                   loss, optimizer, group_count, seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PrecisionRequest, precision, mixed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileOptions, effort, max_samples, backend, mode,
                                   usual_samples, usual_groups)

}  // namespace sdk

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Setting, kind, text, items, key, path, where)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload::Stage, program, precision, options, steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload, recipes, threads, sharers, plugin_sections)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Appraisal, problem, opens, is_bad_input, priority, is_host_cpu,
                                   seconds, memory)

Appraisal appraise_in_child(const std::filesystem::path& plugin, const Workload& workload) {
  // CBOR, since JSON has no infinity, and no text that is not UTF-8.
  std::string input;
  nlohmann::json::to_cbor(workload, input);
  std::string problem;
  const nlohmann::json answer = ask_child(kAppraiseCommand, plugin, input, problem);
  if (problem.empty()) return answer.get<Appraisal>();
  Appraisal appraisal;
  appraisal.problem = problem;
  return appraisal;
}

void print_appraisal(const std::filesystem::path& plugin) {
  const auto workload = nlohmann::json::from_cbor(std::cin).get<Workload>();
  print_answer([&] { return nlohmann::json(appraise(plugin, workload)); });
}

}  // namespace trainhost
