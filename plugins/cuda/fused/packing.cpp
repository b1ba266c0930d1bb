#include "fused/packing.hpp"

#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <numeric>

#include "fused/records.hpp"

namespace trainhost::cuda::fused {
namespace {

// Appends the variables to the parameters or the buffers, each from a new quad.
class Packer {
 public:
  Packer(const sdk::Program& program, Packing& packing) : program_(program), packing_(packing) {}

  void add(const sdk::Node& node, int32_t index) {
    const sdk::Variable& variable = program_.variables[index];
    std::vector<int32_t>& places = packing_.places[index];
    if (!places.empty()) node.decline("it shares " + variable.name + " with another layer");
    places.resize(sdk::element_count(variable.shape));
    const int32_t first =
        4 * (variable.is_parameter ? std::ssize(packing_.groups) : packing_.buffer_quads);
    int32_t quads = divide_up(std::ssize(places), 4);
    if (variable.shape.size() > 1) {
      quads = place_in_tiles(variable.shape, node.integer_or("groups", 1), first, places);
    } else {
      std::iota(places.begin(), places.end(), first);
    }
    if (variable.is_parameter) {
      packing_.groups.insert(packing_.groups.end(), quads, variable.group);
    } else {
      packing_.buffer_quads += quads;
    }
  }

 private:
  // As Product describes them. Returns their quads.
  static int32_t place_in_tiles(const sdk::Shape& shape, int32_t groups, int32_t first,
                                std::vector<int32_t>& places) {
    const int32_t output_quads = divide_up(shape[0], 4);
    const int32_t input_quads = divide_up(shape[1] * groups, 4);
    const int32_t taps = shape.size() > 2 ? shape[2] : 1;
    auto place = places.begin();
    for (int32_t output = 0; output < shape[0]; ++output) {
      const int32_t first_input = output / (shape[0] / groups) * shape[1];
      for (int32_t input = first_input; input < first_input + shape[1]; ++input) {
        for (int32_t tap = 0; tap < taps; ++tap) {
          const int32_t tile = (tap * input_quads) + (input / 4);
          *place++ = first +
                     (4 * ((tile * tile_quads(output_quads)) + (input % 4 * output_quads))) +
                     output;
        }
      }
    }
    return taps * input_quads * tile_quads(output_quads);
  }

  const sdk::Program& program_;
  Packing& packing_;
};

}  // namespace

Packing pack_variables(const sdk::Program& program) {
  std::vector<size_t> order(program.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t node) {
    const std::vector<int32_t>& own = program.nodes[node].variables;
    return own.empty() ? 0 : sdk::element_count(program.variables[own[0]].shape);
  });
  Packing packing;
  packing.nodes.resize(program.nodes.size());
  packing.places.resize(program.variables.size());
  for (const sdk::Variable& variable : program.variables)
    packing.is_parameter.push_back(variable.is_parameter);
  Packer packer(program, packing);
  for (const size_t index : order) {
    PackedNode& packed = packing.nodes[index];
    packed.parameter = std::ssize(packing.groups);
    packed.buffer = packing.buffer_quads;
    for (const int32_t variable : program.nodes[index].variables)
      packer.add(program.nodes[index], variable);
    packed.parameter_quads = std::ssize(packing.groups) - packed.parameter;
  }
  for (size_t i = 0; i < program.variables.size(); ++i) {
    if (packing.places[i].empty())
      throw sdk::Error(TH_UNSUPPORTED,
                       "a model that does not use its " + program.variables[i].name);
  }
  return packing;
}

}  // namespace trainhost::cuda::fused
