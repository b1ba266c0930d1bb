#include "formats/npy.hpp"

#include <bit>
#include <boost/nowide/utf/convert.hpp>
#include <cmath>
#include <limits>
#include <map>

#include "config/yaml.hpp"
#include "failure.hpp"
#include "formats/bytes.hpp"
#include "formats/csv_columns.hpp"
#include "text/text.hpp"

namespace trainhost {

NpyArray::NpyArray(Store<char> content, const std::string& name)
    : content_(std::move(content)), bytes_(view_of(content_)) {
  constexpr size_t kMaxHeader = 65536;
  if (bytes_.size() < 12 || !bytes_.starts_with("\x93NUMPY")) {
    reject("{}: this is no NumPy array; save it with numpy.savez", name);
  }
  const size_t length_size = bytes_[6] == 1 ? 2 : 4;
  const size_t header_size = bits_at(8, length_size);
  start_ = 8 + length_size + header_size;
  if (start_ > bytes_.size() || header_size > kMaxHeader) {
    reject("{}: the array's header is damaged; save it again", name);
  }
  parse_header(bytes_.substr(8 + length_size, header_size), name);

  auto needed = static_cast<double>(item_size_);
  for (const int64_t size : shape_) needed *= static_cast<double>(size);
  if (needed != static_cast<double>(bytes_.size() - start_)) {
    reject("{}: shape {} needs {:.0f} bytes, but there are {}; save it again", name,
           sdk::describe(shape_), needed, bytes_.size() - start_);
  }
}

// The header is a Python dictionary, which is YAML once its tuples are lists.
void NpyArray::parse_header(std::string_view header, const std::string& name) {
  std::string yaml(header);
  std::ranges::replace(yaml, '(', '[');
  std::ranges::replace(yaml, ')', ']');
  const Setting fields = parse_yaml_value(yaml, name + " (its header)", "");
  const Setting* type = fields.find("descr");
  const Setting* order = fields.find("fortran_order");
  const Setting* shape = fields.find("shape");
  if (type == nullptr || order == nullptr || shape == nullptr) {
    reject("{}: the array's header is damaged; save it again", name);
  }
  fortran_order_ = order->as_switch();
  for (const Setting& size : shape->as_list()) shape_.push_back(size.as_integer(0, 1LL << 40));

  const std::string& code = type->text;  // such as "<f4"
  const double size = code.size() > 2 ? parse_real(code.substr(2)).value_or(0) : 0;
  kind_ = code.size() > 1 ? code[1] : '?';
  const bool is_float = kind_ == 'f' && (size == 2 || size == 4 || size == 8);
  const bool is_integer = (kind_ == 'i' || kind_ == 'u' || kind_ == 'b') &&
                          (size == 1 || size == 2 || size == 4 || size == 8);
  const bool is_text = holds_text() && size >= 1 && size <= 4096;
  if (!is_float && !is_integer && !is_text) {
    reject("{}: holds {}; convert it with .astype(\"float32\"), or labels with .astype(str)", name,
           kind_ == 'O' ? "pickled Python objects" : "neither plain numbers nor text");
  }
  big_endian_ = code[0] == '>';
  item_size_ = static_cast<size_t>(size) * (kind_ == 'U' ? 4 : 1);
}

size_t NpyArray::offset_of(int64_t index) const {
  if (fortran_order_) {
    int64_t reversed = 0;
    for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
      reversed = (reversed * shape_[axis]) + (index % shape_[axis]);
    }
    index = reversed;
  }
  return start_ + (index * item_size_);
}

uint64_t NpyArray::bits_at(size_t offset, size_t size) const {
  return number_at(bytes_, offset, size, big_endian_);
}

double NpyArray::number(int64_t index) const {
  const uint64_t bits = bits_at(offset_of(index), item_size_);
  if (kind_ == 'f') {
    if (item_size_ == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return item_size_ == 8 ? std::bit_cast<double>(bits) : from_half(bits);
  }

  return kind_ == 'i' ? static_cast<double>(sign_extended(bits, item_size_))
                      : static_cast<double>(bits);
}

std::string NpyArray::text(int64_t index) const {
  const size_t offset = offset_of(index);
  std::string text(bytes_.substr(offset, item_size_));
  if (kind_ == 'U') {
    std::u32string points(item_size_ / 4, 0);
    for (size_t i = 0; i < points.size(); ++i) points[i] = bits_at(offset + (4 * i), 4);
    text = boost::nowide::utf::convert_string<char>(points.data(), points.data() + points.size());
  }
  return text.substr(0, text.find('\0'));
}

Series npy_series(const NpyArray& array, const std::string& name, const Config& config,
                  bool has_label) {
  const sdk::Shape& shape = array.shape();
  if (array.holds_text() || shape.empty() || shape.size() > 2 || std::ranges::count(shape, 0) > 0) {
    reject(
        "{}: expected numbers as [rows] or [rows, columns], but its shape is {}; save whole "
        "samples with numpy.savez(file, x=x, y=y)",
        name, sdk::describe(shape));
  }
  const int64_t width = shape.size() == 2 ? shape[1] : 1;
  const int64_t skipped =
      config.is_modelzoo() && width > 1 && config.task_type != "radar_classification" ? 1 : 0;
  Series series;
  series.length = shape[0];
  if (skipped > 0) series.notes.emplace_back("left out column 0 as a time, as ModelZoo does");
  const ColumnPlan plan = plan_columns(config, has_label, width - skipped, {}, name, series);
  std::map<double, uint32_t> classes;
  for (int64_t row = 0; row < series.length; ++row) {
    const auto place = [&](size_t column) {
      return fmt::format("{}: [{}, {}]", name, row, column + skipped);
    };
    const auto number = [&](size_t column) {
      return array.number((row * width) + skipped + static_cast<int64_t>(column));
    };
    const auto value = [&](size_t column) {
      return checked_float(number(column), [&] { return place(column); });
    };
    for (size_t i = 0; i < plan.channels.size(); ++i)
      series.values[(i * series.length) + row] = value(plan.channels[i]);
    for (size_t i = 0; i < plan.targets.size(); ++i)
      series.targets[(row * series.target_count) + i] = value(plan.targets[i]);
    if (!plan.label) continue;
    const double label = number(*plan.label);
    if (std::isnan(label) || !classes.contains(label)) {
      series.labels.push_back(numeric_label(label, place(*plan.label)));
      classes[label] = series.labels.size() - 1;
    }
    series.row_labels[row] = classes.at(label);
  }
  return series;
}

}  // namespace trainhost
