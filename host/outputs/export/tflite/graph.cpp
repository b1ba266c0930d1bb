#include "outputs/export/tflite/graph.hpp"

#include <ranges>

namespace trainhost::tflite {

Graph pruned(Graph graph) {
  std::vector<bool> is_needed(graph.tensors.size());
  is_needed[graph.input] = true;
  is_needed[graph.output] = true;
  for (const Operator& each : std::views::reverse(graph.operators)) {
    if (!is_needed[each.output]) continue;
    for (const Id input : each.inputs) is_needed[input] = true;
  }
  Graph kept;
  std::vector<Id> places(graph.tensors.size());
  std::map<int32_t, int32_t> buffers;
  for (size_t i = 0; i < places.size(); ++i) {
    if (!is_needed[i]) continue;
    places[i] = static_cast<Id>(kept.tensors.size());
    int32_t& buffer = kept.tensors.emplace_back(std::move(graph.tensors[i])).buffer;
    if (buffer < 0) continue;
    const auto [place, is_new] = buffers.try_emplace(buffer, kept.buffers.size());
    if (is_new) kept.buffers.push_back(std::move(graph.buffers[buffer]));
    buffer = place->second;
  }
  for (Operator& each : graph.operators) {
    if (!is_needed[each.output]) continue;
    for (Id& input : each.inputs) input = places[input];
    each.output = places[each.output];
    kept.operators.push_back(std::move(each));
  }
  kept.input = places[graph.input];
  kept.output = places[graph.output];
  kept.metadata = std::move(graph.metadata);
  return kept;
}

}  // namespace trainhost::tflite
