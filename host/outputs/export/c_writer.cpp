#include "outputs/export/c_writer.hpp"

#include <algorithm>

namespace trainhost {

int64_t zero_of(const sdk::Node& quantizer) {
  return quantizer.integer("signed") != 0 ? 128 : 0;
}

LayerWriter::LayerWriter(const Network& source, CUnit& file)
    : network(source), unit(file), grids_(grids_of(source.program)) {
  assign(source.program.inputs[0], Arena::kInput);
}

std::string LayerWriter::write_all() {
  for (const sdk::Node& layer : network.program.nodes) {
    if (fused_.contains(&layer)) continue;
    node_ = &layer;
    for (const int32_t value : layer.inputs) --readers_[buffers_.at(value)];
    if (layer.op == "flatten" || layer.op == "reshape") {
      assign(layer.outputs[0], buffers_.at(layer.inputs[0]));
      continue;
    }
    line("/* {}: {} */", c_string(layer.name), c_string(layer.op));
    if (!write_quantized_layer(*this)) write_layer(*this);
    arena_.next_step();
  }
  const Arena::Buffer last = float_buffer(network.program.outputs[0]);
  arena_.make_output(last);
  return arena_.place(code_, unit);
}

void LayerWriter::assign(int32_t value, Arena::Buffer buffer) {
  buffers_[value] = buffer;
  for (const sdk::Node& reader : network.program.nodes)
    readers_[buffer] += std::ranges::count(reader.inputs, value);
}

Arena::Buffer LayerWriter::float_buffer(int32_t value) {
  const Arena::Buffer stored = buffers_.at(value);
  if (!arena_.holds_bytes(stored)) return stored;
  const int64_t size = sdk::element_count(network.program.values[value].shape);
  const Arena::Buffer converted = arena_.add(false, size);
  line("th_dequantize({}, {}, {}, {}, {});", size, c_float(step_of(*grids_[value])),
       zero_of(*grids_[value]), arena_.use(stored), arena_.use(converted));
  return converted;
}

std::string LayerWriter::floats(size_t input) {
  return arena_.use(float_buffer(node_->inputs[input]));
}

std::string LayerWriter::as_stored(size_t input) {
  return arena_.use(buffers_.at(node_->inputs[input]));
}

std::string LayerWriter::scratch(int64_t count) {
  return arena_.use(arena_.add(false, count));
}

std::string LayerWriter::output(bool holds_bytes, bool may_overwrite) {
  Arena::Buffer buffer = buffers_.at(node_->inputs[0]);
  if (!may_overwrite || buffer == Arena::kInput || readers_[buffer] > 0 ||
      arena_.holds_bytes(buffer) != holds_bytes)
    buffer = arena_.add(holds_bytes, count());
  assign(node_->outputs[0], buffer);
  return arena_.use(buffer);
}

std::string LayerWriter::rounded_output(const Rounding& rounding) {
  fused_.insert({rounding.clamp, rounding.quantizer});
  const Arena::Buffer buffer = arena_.add(true, count());
  assign(rounding.quantizer->outputs[0], buffer);
  return arena_.use(buffer);
}

std::string LayerWriter::window() {
  std::vector<std::string> fields;
  const auto add = [&](std::span<const int64_t> sizes, int64_t absent) {
    fields.push_back(std::to_string(sizes.size() > 1 ? sizes.front() : absent));
    fields.push_back(std::to_string(sizes.empty() ? absent : sizes.back()));
  };
  const auto given = [&](const char* attribute) {
    return node_->attributes.contains(attribute) ? node_->integers(attribute)
                                                 : std::span<const int64_t>();
  };
  for (const std::span<const int64_t> shape : {std::span(in_shape()), std::span(out_shape())}) {
    fields.push_back(std::to_string(shape[0]));
    add(shape.subspan(1), 1);
  }
  add(node_->op.starts_with("global") ? std::span(in_shape()).subspan(1) : given("kernel_size"), 1);
  add(given("stride"), 1);
  add(given("padding"), 0);
  add(given("dilation"), 1);
  fields.push_back(std::to_string(node_->integer_or("groups", 1)));
  return unit.record("th_window", fields);
}

}  // namespace trainhost
