// A table's encoding as C. data/encoding.hpp defines it.
#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

#include "formats/cells.hpp"
#include "outputs/export/c_sources.hpp"

namespace trainhost {
namespace {

constexpr const char* kCategoryCall = R"(
/* The number for raw of a category's text, or -1 for one that training never met. */
float model_category(int32_t column, const char* text);
)";

constexpr const char* kWideCall = R"(
/* The same from doubles, for the columns whose low digits a float would lose. */
void model_features_double(const double raw[MODEL_RAW_SIZE], float input[MODEL_INPUT_SIZE]);
)";

constexpr const char* kCategoryCode = R"(static int same_text(const char* a, const char* b) {{
  while (*a != 0 && *a == *b) ++a, ++b;
  return *a == *b;
}}

float model_category(int32_t column, const char* text) {{
  static const char* const missing[] = {{{missing}}};
  static const char* const categories[] = {{{categories}}};
  const int32_t* starts = {starts};
  if (column < 0 || column >= MODEL_CHANNELS) return -1;
  for (int32_t i = 0; i < {missing_count}; ++i) text = same_text(text, missing[i]) ? "" : text;
  for (int32_t i = starts[column]; i < starts[column + 1]; ++i) {{
    if (same_text(text, categories[i])) return (float)(i - starts[column]);
  }}
  return -1;
}}
)";

bool has_categories(const Encoding& encoding) {
  return std::ranges::count(encoding, ColumnKind::category, &ColumnCode::kind) > 0;
}

bool has_wide(const Encoding& encoding) {
  return std::ranges::any_of(encoding, &ColumnCode::is_wide);
}

void add_category_call(const Encoding& encoding, CUnit& unit) {
  std::vector<std::string> texts;
  std::vector<size_t> starts{0};
  for (const ColumnCode& code : encoding) {
    texts.insert(texts.end(), code.categories.begin(), code.categories.end());
    starts.push_back(texts.size());
  }
  const std::vector<std::string> missing(missing_texts().begin(), missing_texts().end());
  uint64_t bytes = 9 * missing.size();
  for (const std::string& text : texts) bytes += 4 + text.size() + 1;
  unit.add_code(fmt::format(kCategoryCode, fmt::arg("missing", c_strings(missing)),
                            fmt::arg("categories", c_strings(texts)),
                            fmt::arg("missing_count", missing.size()),
                            fmt::arg("starts", unit.constants("starts", CType::int32, starts))),
                bytes);
}

std::string column_code(const Exported& model, size_t channel, int64_t place) {
  const ColumnCode& code = model.fitted.encoding[channel];
  const std::string cell = fmt::format("raw[{}]", channel);
  if (code.kind == ColumnKind::category) {
    return fmt::format(
        "  for (int32_t i = 0; i < {}; ++i) input[{} + i] = {}{} == i;\n", code.width(), place,
        code.categories[0].empty() ? fmt::format("isnan({}) ? i == 0 : ", cell) : "", cell);
  }
  const auto literal = [&](double value) {
    return code.is_wide ? fmt::format("{:.17e}", value) : c_real(value);
  };
  std::string text;
  const auto add = [&](const std::string& value) {
    text += fmt::format("  input[{}] = (float)({});\n", place++, value);
  };
  if (code.kind == ColumnKind::date) {
    const std::string days =
        fmt::format("(isnan({0}) ? {1} : (float){0})", cell, c_float(code.fill));
    add(fmt::format("({} - {} - {}) / {}", days, c_float(code.fill),
                    c_float(code.fill - static_cast<float>(code.fill)), literal(code.spread)));
    for (const float cycle : {kDaysInYear, kDaysInWeek}) {
      for (const char* wave : {"sinf", "cosf"})
        add(fmt::format("{}(fmodf({}, {}) * {})", wave, days, c_float(cycle),
                        c_float(2 * std::numbers::pi / cycle)));
    }
  } else {
    const Scaling& scaling = model.fitted.input_scaling;
    const double offset = scaling.scale.empty() ? 0 : scaling.offset[channel];
    const double scale = scaling.scale.empty() ? 1 : scaling.scale[channel];
    add(fmt::format("isnan({0}) ? {1} : ({0} - {2}) / {3}", cell,
                    literal((code.fill - offset) / scale), literal(model.config.scale * offset),
                    literal(model.config.scale * scale)));
  }
  if (code.is_flagged) add(fmt::format("isnan({}) != 0", cell));
  return text;
}

}  // namespace

bool needs_column_code(const Exported& model) {
  return expands(model.fitted.encoding) || has_wide(model.fitted.encoding);
}

std::string describe_columns(const Exported& model) {
  const Encoding& encoding = model.fitted.encoding;
  std::string text = "a number for each column, and NAN for a missing cell.";
  for (size_t i = 0; i < encoding.size(); ++i) {
    const ColumnCode& code = encoding[i];
    text += fmt::format("\n *   raw[{}]  {}", i,
                        c_string(model.fitted.roles.name_of(model.fitted.roles.features[i])));
    if (code.kind == ColumnKind::boolean) text += ": 1 or 0";
    if (code.kind == ColumnKind::date) text += ": days since 1970-01-01";
    if (code.kind == ColumnKind::category)
      text += ": its place, from 0, in " + c_strings(code.categories);
  }
  return text;
}

std::string column_declarations(const Exported& model) {
  const Encoding& encoding = model.fitted.encoding;
  return std::string(has_wide(encoding) ? kWideCall : "") +
         (has_categories(encoding) ? kCategoryCall : "");
}

void add_column_code(const Exported& model, CUnit& unit) {
  const Encoding& encoding = model.fitted.encoding;
  std::string body;
  int64_t place = 0;
  for (size_t i = 0; i < encoding.size(); place += encoding[i++].width())
    body += column_code(model, i, place);
  const auto add_function = [&](const char* ending, const char* type, const std::string& code) {
    unit.add_code(
        fmt::format("void model_features{}(const {} raw[MODEL_RAW_SIZE], float "
                    "input[MODEL_INPUT_SIZE]) {{\n{}}}\n",
                    ending, type, code));
  };
  add_function("", "float", body);
  if (has_wide(encoding)) add_function("_double", "double", body);
  if (has_categories(encoding)) add_category_call(encoding, unit);
}

}  // namespace trainhost
