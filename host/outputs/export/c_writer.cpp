#include "outputs/export/c_writer.hpp"

#include <algorithm>
#include <ranges>

#include "model/primitive_values.hpp"

namespace trainhost {
namespace {

// A compiler's time grows faster than a function's length, and an unrolled recurrence is long.
constexpr size_t kMostLinesInFunction = 400;
constexpr size_t kLongestNameInComment = 120;

}  // namespace

int64_t zero_of(const sdk::Node& quantizer) {
  return quantizer.integer("signed") != 0 ? 128 : 0;
}

LayerWriter::LayerWriter(const Network& source, const Build& target, CUnit& file,
                         std::vector<float> levels)
    : network(source),
      build(target),
      unit(file),
      grids_(grids_of(source.program)),
      users_(sole_users(source.program)),
      sources_(grids_.size()),
      uses_(grids_.size()),
      is_rectified_(grids_.size()),
      places_(grids_.size()),
      pixel_levels_(std::move(levels)) {
  ++uses_[source.program.outputs[0]];
  for (const sdk::Node& layer : source.program.nodes) {
    if (layer.inputs.empty()) sources_[layer.outputs[0]] = &layer;
    for (const int32_t value : layer.inputs) ++uses_[value];
    is_rectified_[layer.outputs[0]] =
        layer.op.starts_with("relu") || (only_moves(layer) && is_rectified_[layer.inputs[0]]);
  }
  const int32_t input = source.program.inputs[0];
  assign(input, {arena_.add_outside("input", sdk::element_count(shape_of(input)))});
}

bool LayerWriter::write_all() {
  while ((node_ = upcoming()) != nullptr) {
    unit.begin(node_->name, node_->op);
    take(*node_);
    if (!write_quantized_layer(*this) && !write_elementwise(*this)) write_layer(*this);
    arena_.next_step();
  }
  const int32_t output = network.program.outputs[0];
  const int64_t size = sdk::element_count(shape_of(output));
  unit.begin("output", "");
  const Place last = float_place(output);
  if (arena_.is_own(last.buffer, size)) {
    arena_.make_output(last.buffer);
  } else {
    line("th_copy_rows(1, {0}, {0}, {1}, output);", size, address(last));
    spend(Operations{.plain = 4} * size);
  }
  arena_.place(unit, build.core.char_bytes);
  const std::vector<int64_t> in_use = arena_.bytes_in_use();
  for (size_t step = 0; step < unit.parts.size(); ++step)
    unit.parts[step].arena_bytes = in_use[step];
  add_functions();
  return !pixel_start_.empty();
}

std::string LayerWriter::body_of(const std::string& code) {
  std::vector<std::string> parts(1);
  size_t lines = 0;
  for (const auto each : std::views::split(code, '\n')) {
    if (each.empty()) continue;
    const std::string own(each.begin(), each.end());
    parts.back() += own + "\n";
    if (!own.starts_with("  /*") && ++lines % kMostLinesInFunction == 0) parts.emplace_back();
  }
  std::string body = parts.size() > 1 ? "" : parts[0];
  for (size_t i = 0; parts.size() > 1 && i < parts.size(); ++i) {
    const std::string name = unit.function(
        "part",
        fmt::format(
            "(const float* input, float* output) {{\n  (void)input;\n  (void)output;\n{}}}\n",
            parts[i]));
    body += fmt::format("  {}(input, output);\n", name);
  }
  return body;
}

void LayerWriter::add_functions() {
  std::string body = body_of(arena_.with_addresses(code_));
  if (sources_[network.program.outputs[0]] != nullptr) body += "  (void)input;\n";
  if (!pixel_start_.empty()) {
    const std::string rest = unit.function(
        "layers",
        fmt::format("(const float* input, float* output) {{\n  (void)input;\n{}}}\n", body));
    unit.add_code(
        fmt::format("void model_run_pixels(const uint_least8_t pixels[MODEL_RAW_SIZE], float "
                    "output[MODEL_OUTPUT_SIZE]) {{\n  {}\n  {}(0, output);\n}}\n",
                    arena_.with_addresses(pixel_start_), rest));
    body = fmt::format("{}  {}(input, output);\n", arena_.with_addresses(float_start_), rest);
  }
  unit.add_code(
      fmt::format("void model_run(const float input[MODEL_INPUT_SIZE], float "
                  "output[MODEL_OUTPUT_SIZE]) {{\n{}}}\n",
                  body));
}

std::span<const float> LayerWriter::pixel_levels() const {
  const int32_t input = network.program.inputs[0];
  const bool is_sole_reader =
      arena_.step() == 0 && node_->inputs[0] == input && users_[input] == node_;
  return is_sole_reader ? std::span(pixel_levels_) : std::span<const float>();
}

void LayerWriter::start_from_pixels(std::string call) {
  float_start_ = std::exchange(code_, "");
  pixel_start_ = std::move(call);
}

const sdk::Node* LayerWriter::upcoming() {
  for (; next_ < network.program.nodes.size(); ++next_) {
    const sdk::Node& layer = network.program.nodes[next_];
    if (!layer.inputs.empty() && !written_.contains(&layer) && !renames(layer)) return &layer;
  }
  return nullptr;
}

// A reshape, or a slice of elements that lie side by side, needs no code.
bool LayerWriter::renames(const sdk::Node& layer) {
  std::optional<Place> place = places_[layer.inputs[0]];
  if (!place) return false;
  if (layer.op == "slice") {
    const StridedView view = strided_view(network.program, layer);
    const sdk::Shape& shape = shape_of(layer.outputs[0]);
    int64_t reach = 1;
    for (size_t dim = 0; dim < shape.size(); ++dim) reach += (shape[dim] - 1) * view.strides[dim];
    if (reach != sdk::element_count(shape)) return false;
    place->offset += view.start;
  } else if (layer.op != "flatten" && layer.op != "reshape" && layer.op != "dropout" &&
             layer.op != "detach") {
    return false;
  }
  --readers_[place->buffer];
  assign(layer.outputs[0], *place);
  return true;
}

void LayerWriter::take(const sdk::Node& layer) {
  written_.insert(&layer);
  line("/* {}: {} */", c_string(layer.name.substr(0, kLongestNameInComment)), c_string(layer.op));
  for (const int32_t value : layer.inputs) {
    --uses_[value];
    if (const std::optional<Place>& place = places_[value]) --readers_[place->buffer];
  }
}

void LayerWriter::assign(int32_t value, Place place) {
  places_[value] = place;
  readers_[place.buffer] += uses_[value];
}

// A constant is declared when it is first read as an array, since an unused one is a warning.
LayerWriter::Place LayerWriter::place_of(int32_t value) {
  if (const std::optional<Place>& place = places_[value]) return *place;
  const sdk::Node& source = *sources_.at(value);
  const std::string name = source.op == "variable"
                               ? variable_of(source)
                               : unit.constants("numbers", CType::float32, constant_values(source));
  const Place place{arena_.add_outside(name, sdk::element_count(shape_of(value)))};
  assign(value, place);
  return place;
}

std::string LayerWriter::stored(int32_t variable) {
  std::string& name = variables_[variable];
  if (name.empty()) name = unit.constants("weights", CType::float32, network.weights[variable]);
  return name;
}

std::string LayerWriter::address(Place place) {
  const std::string start = arena_.use(place.buffer);
  return place.offset == 0 ? start : fmt::format("({} + {})", start, place.offset);
}

std::string LayerWriter::address_of(int32_t value) {
  return address(place_of(value));
}

LayerWriter::Place LayerWriter::float_place(int32_t value) {
  const Place own = place_of(value);
  if (!arena_.holds_bytes(own.buffer)) return own;
  const int64_t size = sdk::element_count(shape_of(value));
  const Place converted{arena_.add(false, size)};
  line("th_dequantize({}, {}, {}, {}, {});", size, c_float(step_of(*grids_[value])),
       zero_of(*grids_[value]), address(own), address(converted));
  spend(Operations{.plain = 5, .products = 1, .conversions = 1} * size);
  return converted;
}

void LayerWriter::spend_on_products(Operations work) {
  constexpr double kShareWithZeros = 0.78;
  if (!build.core.has_fpu() && is_rectified_[node_->inputs[0]])
    work.multiply_adds *= kShareWithZeros;
  spend(work);
}

void LayerWriter::add_margins(int64_t before, int64_t after) {
  arena_.add_margins(place_of(node_->inputs[0]).buffer, before, after);
}

bool LayerWriter::is_short_of_ram(int64_t work_bytes) const {
  const int64_t bytes = sdk::element_count(in_shape()) + count() + work_bytes;
  return build.most_arena_bytes && bytes * build.core.char_bytes > *build.most_arena_bytes;
}

std::string LayerWriter::place(int32_t value, bool holds_bytes, std::span<const int32_t> read) {
  const int64_t size = sdk::element_count(shape_of(value));
  const auto is_spare = [&](int32_t candidate) {
    const Arena::Buffer buffer = place_of(candidate).buffer;
    // A part of the buffer that is broadcast would be read again after it is written.
    return readers_[buffer] == 0 && arena_.is_own(buffer, size) &&
           arena_.holds_bytes(buffer) == holds_bytes &&
           std::ranges::all_of(read, [&](int32_t other) {
             return place_of(other).buffer != buffer || sdk::element_count(shape_of(other)) == size;
           });
  };
  const auto spare = std::ranges::find_if(read, is_spare);
  assign(value, spare == read.end() ? Place{arena_.add(holds_bytes, size)} : place_of(*spare));
  return address_of(value);
}

std::string LayerWriter::output(bool holds_bytes, bool may_overwrite) {
  return place(node_->outputs[0], holds_bytes,
               std::span(node_->inputs).first(may_overwrite ? 1 : 0));
}

std::string LayerWriter::rounded_output(const Rounding& rounding, std::span<const int32_t> read) {
  written_.insert({rounding.clamp, rounding.quantizer});
  return place(rounding.quantizer->outputs[0], true, read);
}

std::string LayerWriter::product_output(const Rounding& rounding, const sdk::Node* pool,
                                        bool may_overwrite) {
  if (rounding.quantizer == nullptr) return output(false);
  written_.insert({rounding.clamp, rounding.quantizer, pool});
  const int32_t value = (pool == nullptr ? rounding.quantizer : pool)->outputs[0];
  const Arena::Buffer old = place_of(node_->inputs[0]).buffer;
  if (!may_overwrite || readers_[old] > 0 || !arena_.is_own(old, sdk::element_count(in_shape())))
    return place(value, true);
  assign(value, {arena_.add_over(old, sdk::element_count(shape_of(value)))});
  return address_of(value);
}

}  // namespace trainhost
