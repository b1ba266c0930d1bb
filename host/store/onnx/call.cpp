#include "store/onnx/call.hpp"

#include <numeric>

namespace trainhost::onnx_import {

const Value& Call::input(size_t index) const {
  if (!has(index)) throw TraceError("its input {} is missing", index);
  return inputs[index];
}

Value Call::attribute(const std::string& name) {
  read.insert(name);
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return {};
  const Known& tensor = found->second.tensor;
  if (!tensor || tensor->kind == Kind::other) throw TraceError("its {} must hold numbers", name);
  return value_of(tensor);
}

Value Call::argument(const std::string& name, size_t index) {
  return has(index) ? inputs[index] : attribute(name);
}

int64_t Call::integer(const std::string& name, int64_t usual) {
  return integers(name, 1, usual)[0];
}

double Call::real(const std::string& name, double usual) {
  const Value value = attribute(name);
  return value.is_given() ? scalar_in(value) : usual;
}

sdk::Shape Call::integers(const std::string& name, size_t count, int64_t usual) {
  const Value value = attribute(name);
  sdk::Shape numbers = value.is_given() ? integers_in(value) : sdk::Shape(count, usual);
  if (numbers.size() != count) throw TraceError("its {} must hold {} numbers", name, count);
  return numbers;
}

std::vector<std::string> Call::texts(const std::string& name) {
  read.insert(name);
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? std::vector<std::string>() : found->second.texts;
}

std::string Call::text(const std::string& name, const std::string& usual) {
  const std::vector<std::string> all = texts(name);
  return all.empty() ? usual : all[0];
}

double scalar_in(const Value& value) {
  if (!value.known || value.known->values.size() != 1)
    throw TraceError("it needs one constant number, and gets {}", sdk::describe(value.shape));
  return value.known->values[0];
}

sdk::Shape dims_from(int64_t first, const Value& x) {
  sdk::Shape dims(x.rank() - x.dim(first));
  std::iota(dims.begin(), dims.end(), x.dim(first));
  return dims;
}

}  // namespace trainhost::onnx_import
