#include "formats/npy.hpp"

#include <bit>
#include <boost/nowide/utf/convert.hpp>
#include <cmath>
#include <limits>

#include "base/failure.hpp"
#include "config/yaml.hpp"
#include "formats/bytes.hpp"

#include "base/text.hpp"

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

NpyArray::NpyArray(sdk::Shape shape, std::span<const double> numbers,
                   std::span<const std::string> texts)
    : shape_(std::move(shape)),
      kind_('f'),
      item_size_(sizeof(double)),
      big_endian_(std::endian::native == std::endian::big),
      fortran_order_(true) {
  content_.append({reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()});
  bytes_ = view_of(content_);
  if (!texts.empty()) store_texts(texts);
}

NpyArray::NpyArray(const Array& array, const std::string& name)
    : shape_(array.shape), kind_('f'), big_endian_(std::endian::native == std::endian::big) {
  double needed = 1;
  for (const int64_t size : shape_) needed *= size < 0 ? std::nan("") : static_cast<double>(size);
  std::visit(
      [&]<class Element>(std::span<const Element> values) {
        if (needed != static_cast<double>(values.size()))
          reject("{}: has shape {}, but {} values; correct one", name, sdk::describe(shape_),
                 values.size());
        if constexpr (std::is_same_v<Element, std::string>) {
          if (!values.empty()) store_texts(values);
        } else {
          item_size_ = sizeof(Element);
          bytes_ = {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
        }
      },
      array.values);
}

void NpyArray::store_texts(std::span<const std::string> texts) {
  kind_ = 'S';
  item_size_ = std::ranges::max(texts, {}, &std::string::size).size();
  for (const std::string& text : texts) {
    content_.append(trimmed(text));
    content_.resize(content_.size() + item_size_ - trimmed(text).size());
  }
  bytes_ = view_of(content_);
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

Table npy_table(const NpyArray& array, const std::string& name) {
  const sdk::Shape& shape = array.shape();
  if (array.holds_text() || shape.empty() || shape.size() > 2 || std::ranges::count(shape, 0) > 0) {
    reject(
        "{}: expected numbers as [rows] or [rows, columns], but its shape is {}; save whole "
        "samples with numpy.savez(file, x=x, y=y)",
        name, sdk::describe(shape));
  }
  const int64_t width = shape.size() == 2 ? shape[1] : 1;
  if (std::cmp_greater(width, kMostColumns))
    reject("{}: has over {} columns; save it with a row for each time step", name, kMostColumns);
  Table table;
  table.name = name;
  table.rows = shape[0];
  table.columns.resize(width);
  for (int64_t i = 0; i < width; ++i) {
    Column& column = table.columns[i];
    column.type = Column::Type::number;
    column.numbers.resize(table.rows);
    for (int64_t row = 0; row < table.rows; ++row)
      column.numbers[row] = array.number((row * width) + i);
  }
  return table;
}

}  // namespace trainhost
