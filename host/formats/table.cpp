#include "formats/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // forced inlining does not compile at -Og
#include <xxhash.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "formats/cells.hpp"

namespace trainhost {
namespace {

// Replaces each text by what `change` makes of it, and merges those that are then equal.
void change_texts(Column& column, const auto& change) {
  bool has_changed = false;
  for (std::string& text : column.texts) {
    std::string changed = change(text);
    has_changed |= changed != text;
    text = std::move(changed);
  }
  if (!has_changed) return;
  TextIndex index;
  std::vector<uint32_t> codes;
  codes.reserve(column.texts.size());
  for (const std::string& text : column.texts) codes.push_back(index.code_of(text));
  for (uint32_t& code : column.codes) code = codes[code];
  column.texts = index.take_texts();
}

// False unless `value_of` gives a number for each text that does not mark a missing one.
bool take_values(Column& column, const auto& value_of) {
  std::vector<double> values;
  for (const std::string& text : column.texts) {
    const std::optional<double> value = is_missing_number(text) ? std::nan("") : value_of(text);
    if (!value) return false;
    values.push_back(*value);
  }
  column.numbers = Store<double>(column.codes.size());
  std::ranges::transform(column.codes, column.numbers.begin(),
                         [&](uint32_t code) { return values[code]; });
  return true;
}

Column::Type type_of_texts(Column& column) {
  std::optional<std::string> unit;
  const auto amount = [&](const std::string& text) -> std::optional<double> {
    const std::optional<Quantity> quantity = quantity_of(text, column.decimal_mark);
    if (!quantity || (unit && !quantity->unit.empty() && quantity->unit != *unit))
      return std::nullopt;
    if (!quantity->unit.empty()) unit = quantity->unit;
    return quantity->number;
  };
  if (take_values(column, amount)) return Column::Type::number;
  const auto time = [&](const std::string& text) -> std::optional<double> {
    const std::optional<Moment> moment = parse_time(text);
    return moment && column.admit(*moment) ? std::optional(moment->seconds) : std::nullopt;
  };
  if (take_values(column, time)) return Column::Type::time;
  column.form = TimeForm::number;
  column.order = DateOrder::no_matter;
  return Column::Type::text;
}

std::string spelt_number(double number, TimeForm form) {
  if (form != TimeForm::number || number == std::floor(number))
    return format_time(number + 0.0, form);
  return std::isnan(number) ? "" : fmt::format("{}", number);
}

}  // namespace

bool Column::admit(const Moment& moment) {
  if (form != TimeForm::number && has_date(form) != has_date(moment.form)) return false;
  form = std::max(form, moment.form);
  if (order > DateOrder::either && moment.order > DateOrder::either) return order == moment.order;
  order = std::max(order, moment.order);
  return true;
}

void Column::set_order(DateOrder known) {
  if (order != DateOrder::either || known <= DateOrder::either) return;
  order = known;
  if (known != DateOrder::day_first) return;
  for (double& time : numbers) time = with_day_and_month_swapped(time);
}

std::string Table::place_of(int64_t row) const {
  return lines.empty() ? fmt::format("{}, row {}", name, row + 1)
                       : fmt::format("{}:{}", name, lines[row]);
}

std::string Table::describe_column(size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     has_names ? " (" + quote(columns[column].name) + ")" : "");
}

uint32_t TextIndex::code_of(std::string_view text) {
  const auto slot_for = [&](uint64_t hash, const auto& is_same) -> uint64_t& {
    size_t at = hash & (slots_.size() - 1);
    while (slots_[at] != 0 && !(slots_[at] >> 32U == hash && is_same(slots_[at])))
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  };
  if (2 * texts_.size() >= slots_.size()) {
    const size_t size = std::max<size_t>(4, 2 * slots_.size());
    for (const uint64_t slot : std::exchange(slots_, std::vector<uint64_t>(size))) {
      if (slot != 0) slot_for(slot >> 32U, [](uint64_t) { return false; }) = slot;
    }
  }
  const uint64_t hash = XXH3_64bits(text.data(), text.size()) >> 32U;
  uint64_t& slot = slot_for(
      hash, [&](uint64_t other) { return texts_[static_cast<uint32_t>(other) - 1] == text; });
  if (slot == 0) {
    texts_.emplace_back(text);
    slot = (hash << 32U) | texts_.size();
  }
  return static_cast<uint32_t>(slot) - 1;
}

void infer_type(Column& column, std::span<const std::string> missing_values) {
  if (column.type == Column::Type::text) {
    change_texts(column, [&](const std::string& text) {
      return std::ranges::count(missing_values, text) > 0 ? "" : canonical_text(trimmed(text));
    });
    column.type = type_of_texts(column);
  }
  if (column.type == Column::Type::text) return;
  if (column.order == DateOrder::day_first) {
    column.order = DateOrder::either;
    column.set_order(DateOrder::day_first);
  }
  for (const std::string& value : missing_values) {
    if (const std::optional<double> mark = parse_real(value))
      std::ranges::replace(column.numbers, *mark, std::nan(""));
  }
  if (std::ranges::all_of(column.numbers, [](double value) { return std::isnan(value); }))
    column.type = Column::Type::empty;
}

Column as_texts(const Column& column) {
  Column spelt;
  spelt.name = column.name;
  spelt.type = Column::Type::text;
  if (!column.texts.empty() && column.type != Column::Type::time) {
    spelt.codes = column.codes;
    spelt.texts = column.texts;
    // Where all are numbers, a word such as None may still be a class.
    change_texts(spelt, [&](const std::string& text) {
      const bool may_vary = text.find_first_of(".,+") != std::string::npos;
      const std::optional<double> number =
          may_vary ? number_of(text, column.decimal_mark) : std::nullopt;
      return number ? spelt_number(*number, TimeForm::number) : text;
    });
    return spelt;
  }
  TextIndex index;
  boost::unordered_flat_map<uint64_t, uint32_t> known;
  spelt.codes.reserve(column.numbers.size());
  for (const double number : column.numbers) {
    const auto [entry, is_new] = known.try_emplace(std::bit_cast<uint64_t>(number));
    if (is_new) entry->second = index.code_of(spelt_number(number, column.form));
    spelt.codes.push_back(entry->second);
  }
  spelt.texts = index.take_texts();
  return spelt;
}

}  // namespace trainhost
