// libtrainhost_mat: MATLAB's files of every version, through matio.
#include <matio.h>

#include <memory>
#include <mutex>

#include "formats/modules.hpp"

namespace trainhost::modules {
namespace {

using Variable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

constexpr int kDeepestStruct = 8;

// matio reports damage only to its log.
std::string logged_error;

void log_error(int level, const char* message) {
  if (level <= MATIO_LOG_LEVEL_CRITICAL && logged_error.empty()) logged_error = message;
}

double count_of(const matvar_t& variable) {
  double count = 1;
  for (int axis = 0; axis < variable.rank; ++axis)
    count *= static_cast<double>(variable.dims[axis]);
  return count;
}

// The elements of a cell array, or of a struct.
std::span<matvar_t*> parts_of(matvar_t& variable) {
  if (variable.data == nullptr ||
      (variable.class_type != MAT_C_CELL && variable.class_type != MAT_C_STRUCT))
    return {};
  return {static_cast<matvar_t**>(variable.data), variable.nbytes / sizeof(matvar_t*)};
}

double values_in(matvar_t& variable) {
  double values = variable.class_type == MAT_C_SPARSE ? 0 : count_of(variable);
  for (matvar_t* part : parts_of(variable)) values += part == nullptr ? 0 : values_in(*part);
  return values;
}

template <class Number>
std::vector<double> widened(const matvar_t& variable) {
  const auto* numbers = static_cast<const Number*>(variable.data);
  return {numbers, numbers + (variable.nbytes / sizeof(Number))};
}

std::vector<double> numbers_of(const matvar_t& variable) {
  if (variable.data == nullptr || variable.isComplex != 0) return {};
  switch (variable.data_type) {
    case MAT_T_DOUBLE:
      return widened<double>(variable);
    case MAT_T_SINGLE:
      return widened<float>(variable);
    case MAT_T_INT8:
      return widened<int8_t>(variable);
    case MAT_T_UINT8:
    case MAT_T_UTF8:
      return widened<uint8_t>(variable);
    case MAT_T_INT16:
      return widened<int16_t>(variable);
    case MAT_T_UINT16:
    case MAT_T_UTF16:
      return widened<uint16_t>(variable);
    case MAT_T_INT32:
      return widened<int32_t>(variable);
    case MAT_T_UINT32:
      return widened<uint32_t>(variable);
    case MAT_T_INT64:
      return widened<int64_t>(variable);
    case MAT_T_UINT64:
      return widened<uint64_t>(variable);
    default:
      return {};
  }
}

// A text for each row of characters, as UTF-8.
std::vector<std::string> texts_of(const matvar_t& variable) {
  const std::vector<double> units = numbers_of(variable);
  std::vector<std::string> texts(variable.rank > 0 ? std::min(variable.dims[0], units.size()) : 0);
  for (size_t i = 0; !texts.empty() && i < units.size(); ++i) {
    const auto unit = static_cast<uint32_t>(units[i]);
    std::string& text = texts[i % texts.size()];
    const auto add = [&](uint32_t byte) { text += static_cast<char>(byte); };
    if (unit < 0x80 || variable.data_type == MAT_T_UTF8) {
      add(unit);
      continue;
    }
    if (unit >= 0x800) add(0xE0U | (unit >> 12U));
    add(unit >= 0x800 ? 0x80U | ((unit >> 6U) & 0x3FU) : 0xC0U | (unit >> 6U));
    add(0x80U | (unit & 0x3FU));
  }
  return texts;
}

// One that is neither real numbers nor texts gets neither.
void add_matrices(matvar_t& variable, int depth, std::vector<Matrix>& matrices) {
  if (variable.class_type == MAT_C_STRUCT && count_of(variable) == 1 && depth < kDeepestStruct) {
    for (matvar_t* field : parts_of(variable)) {
      if (field != nullptr) add_matrices(*field, depth + 1, matrices);
    }
    return;
  }
  Matrix& matrix = matrices.emplace_back();
  matrix.name = variable.name == nullptr ? "" : variable.name;
  matrix.shape.assign(variable.dims, variable.dims + variable.rank);
  if (variable.class_type >= MAT_C_DOUBLE && variable.class_type <= MAT_C_UINT64) {
    matrix.numbers = numbers_of(variable);
    if (static_cast<double>(matrix.numbers.size()) != count_of(variable)) matrix.numbers.clear();
    return;
  }
  if (variable.class_type == MAT_C_CHAR) matrix.texts = texts_of(variable);
  for (const matvar_t* cell : parts_of(variable)) {
    if (variable.class_type != MAT_C_CELL || cell == nullptr || cell->class_type != MAT_C_CHAR) {
      matrix.texts.clear();
      return;
    }
    const std::vector<std::string> own = texts_of(*cell);
    matrix.texts.push_back(own.empty() ? "" : own[0]);
  }
  if (!matrix.texts.empty()) matrix.shape = {std::ssize(matrix.texts), 1};
}

}  // namespace

void trainhost_read_mat(const std::string& path, uint64_t most_values,
                        std::vector<Matrix>& matrices, std::string& failure) {
  static std::mutex mutex;  // HDF5 serves one thread at a time
  const std::scoped_lock lock(mutex);
  logged_error.clear();
  Mat_LogInitFunc("trainhost", log_error);
  const std::unique_ptr<mat_t, decltype(&Mat_Close)> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY),
                                                          Mat_Close);
  if (!file) {
    failure = "it has no MATLAB header";
    return;
  }
  double values = 0;
  while (const Variable variable{Mat_VarReadNextInfo(file.get()), Mat_VarFree}) {
    values += values_in(*variable);
    if (values > static_cast<double>(most_values)) {
      failure = "it expands to over " + std::to_string(most_values) + " values";
      return;
    }
    if (Mat_VarReadDataAll(file.get(), variable.get()) != 0 || !logged_error.empty()) {
      failure = logged_error.empty() ? "a variable is cut short" : logged_error;
      return;
    }
    add_matrices(*variable, 0, matrices);
  }
  failure = logged_error;
}

}  // namespace trainhost::modules
