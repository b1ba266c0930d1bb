#include "native/fusion.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>

#include "native/formula.hpp"

namespace trainhost::cpu {
namespace {

using OpKind = NativeOp::Kind;

bool pads_positions_with_zeros(const sdk::Node& node) {
  if (node.op == "pad") return node.text("mode") == "constant";
  return node.op == "constant_pad" && node.real("value") == 0 && node.integer("dim") > 0;
}

void trace_values(const sdk::Program& program, Fusion& fusion) {
  std::vector<bool> is_known(program.values.size());
  for (const int32_t input : program.inputs) is_known.at(input) = true;
  std::vector<bool> is_used(program.values.size());
  is_used.at(program.outputs[0]) = true;
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t value : node.inputs) is_used.at(value) = true;
  }
  for (const sdk::Node& node : program.nodes) {
    const NativeOp& op = find_native_op(program, node);
    if (node.inputs.empty() != (op.kind == OpKind::leaf) || node.outputs.size() != 1 ||
        !is_used[node.outputs[0]] ||
        !std::ranges::all_of(node.inputs, [&](int32_t value) -> bool { return is_known[value]; }))
      node.decline("only a layer from earlier outputs to one that is used is supported");
    const int32_t output = node.outputs[0];
    is_known[output] = true;
    fusion.producers[output] = std::ssize(fusion.ops);
    fusion.ops.push_back(&op);
    if (op.kind == OpKind::reshape) {
      fusion.origins[output] = fusion.origins[node.inputs[0]];
      fusion.producers[output] = fusion.producers[node.inputs[0]];
    } else {
      for (const int32_t value : node.inputs) ++fusion.readers[fusion.origins[value]];
    }
  }
  ++fusion.readers[fusion.origins[program.outputs[0]]];
}

// A node joins a formula if nothing else reads it, and it is not broadcast there. A ReLU that would
// begin or end one is cheaper as a tail.
void join_formulas(const sdk::Program& program, Fusion& fusion) {
  constexpr Index kUnread = -2;
  constexpr Index kSeveral = -1;
  std::vector<Index> formulas(program.values.size(), kUnread);  // that read a value
  std::vector<size_t> sizes(program.nodes.size());
  formulas[fusion.origins[program.outputs[0]]] = kSeveral;
  for (Index i = std::ssize(program.nodes) - 1; i >= 0; --i) {
    const sdk::Node& node = program.nodes[i];
    if (fusion.ops[i]->kind == OpKind::reshape || node.inputs.empty()) continue;
    const Index earlier = fusion.producers[node.inputs[0]];
    const bool is_term = fusion.ops[i]->kind == OpKind::elementwise;
    const bool may_join = is_term || (node.op == "relu" && earlier >= 0 &&
                                      fusion.ops[earlier]->kind == OpKind::elementwise);
    Index formula = formulas[node.outputs[0]];
    if (!may_join || formula < 0 || sizes[formula] == kMostFusedNodes ||
        fusion.is_shared[node.outputs[0]] != fusion.is_shared[program.nodes[formula].outputs[0]] ||
        sdk::element_count(program.output_of(node).shape) !=
            sdk::element_count(program.output_of(program.nodes[formula]).shape))
      formula = is_term ? i : kSeveral;
    if (formula >= 0) ++sizes[fusion.hosts[i] = formula];
    for (const int32_t value : node.inputs) {
      Index& reader = formulas[fusion.origins[value]];
      reader = reader == kUnread || reader == formula ? formula : kSeveral;
    }
  }
}

void join_paddings(const sdk::Program& program, Fusion& fusion) {
  for (Index i = 0; i < std::ssize(program.nodes); ++i) {
    if (fusion.ops[i]->make != make_convolution) continue;
    for (int32_t value = program.nodes[i].inputs[0];
         fusion.origins[value] == value && fusion.readers[value] == 1;) {
      const Index pad = fusion.producers[value];
      if (pad < 0 || !pads_positions_with_zeros(program.nodes[pad])) break;
      fusion.hosts[pad] = i;
      value = program.nodes[pad].inputs[0];
    }
  }
}

}  // namespace

Fusion::Fusion(const sdk::Program& program)
    : hosts(program.nodes.size()),
      origins(program.values.size()),
      producers(origins.size(), -1),
      readers(origins.size()) {
  std::iota(hosts.begin(), hosts.end(), 0);
  std::iota(origins.begin(), origins.end(), 0);
  trace_values(program, *this);
  is_shared = sdk::shared_values(program);
  join_formulas(program, *this);
  join_paddings(program, *this);
}

}  // namespace trainhost::cpu
