// Every text written here is an ATen name or keyword, so none needs escaping.
#include <trainhost/sdk/error.hpp>

#include <cmath>
#include <iomanip>
#include <locale>
#include <sstream>

#include "recording.hpp"

namespace trainhost::kit {
namespace {

template <class Range, class Write>
void write_list(std::ostream& out, const Range& items, const Write& write) {
  const char* separator = "";
  out << '[';
  for (const auto& item : items) {
    out << std::exchange(separator, ",");
    write(item);
  }
  out << ']';
}

void write_real(std::ostream& out, double value) {
  out << R"({"float":")" << std::setprecision(17) << value << "\"}";
}

// These three enumerations travel as integers, which only the schema tells apart.
bool write_enumeration(std::ostream& out, int64_t value, c10::TypePtr type) {
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  std::string name;
  if (type->kind() == c10::TypeKind::ScalarTypeType) {
    name = c10::getDtypeNames(static_cast<at::ScalarType>(value)).first;
  } else if (type->kind() == c10::TypeKind::LayoutType) {
    name = "strided";
  } else if (type->kind() == c10::TypeKind::MemoryFormatType) {
    name =
        std::array{"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"}.at(
            value);
  }
  if (!name.empty()) out << R"({"torch":")" << name << "\"}";
  return !name.empty();
}

void write_constant(std::ostream& out, const c10::IValue& value, const c10::TypePtr& type) {
  if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) {
    out << "null";
  } else if (value.isTensor()) {
    write_constant(out, value.toTensor().item(), type);
  } else if (value.isBool()) {
    out << (value.toBool() ? "true" : "false");
  } else if (value.isInt()) {
    if (!write_enumeration(out, value.toInt(), type)) out << value.toInt();
  } else if (value.isDouble()) {
    write_real(out, value.toDouble());
  } else if (value.isString()) {
    out << '"' << value.toStringRef() << '"';
  } else if (value.isDevice()) {
    out << R"({"device":")" << value.toDevice().str() << "\"}";
  } else if (value.isList()) {
    write_list(out, value.toListRef(),
               [&](const c10::IValue& item) { write_constant(out, item, type); });
  } else {
    throw sdk::Error(TH_UNSUPPORTED, "an op has an argument of type " + value.tagKind());
  }
}

void write_values(std::ostream& out, const Operand& operand) {
  const auto write = [&](int value) {
    if (value == Operand::kNoValue) {
      out << "null";
    } else {
      out << R"({"value":)" << value << '}';
    }
  };
  if (operand.kind == Operand::Kind::value_list) {
    write_list(out, operand.values, write);
  } else {
    write(operand.values.empty() ? Operand::kNoValue : operand.values[0]);
  }
}

void write_op(std::ostream& out, const RecordedOp& recorded) {
  const c10::FunctionSchema& schema = recorded.op.schema();
  out << "\n"
      << R"({"op":")" << schema.name() << R"(","overload":")" << schema.overload_name()
      << R"(","arguments":)";
  auto declared = schema.arguments().begin();
  write_list(out, recorded.arguments, [&](const Operand& argument) {
    const c10::TypePtr& type = declared++->real_type();
    if (argument.kind == Operand::Kind::constant) {
      write_constant(out, argument.constant, type);
    } else {
      write_values(out, argument);
    }
  });
  out << R"(,"results":)";
  write_list(out, recorded.results, [&](const Operand& result) { write_values(out, result); });
  out << '}';
}

}  // namespace

std::string to_json(const Recording& recording) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << R"({"inputs":)";
  write_list(out, recording.inputs, [&](const at::Tensor& input) {
    out << R"({"dtype":")" << c10::getDtypeNames(input.scalar_type()).first << R"(","device":")"
        << input.device().str() << R"(","shape":)" << sdk::describe(input.sizes()) << '}';
  });
  out << R"(,"ops":)";
  write_list(out, recording.ops, [&](const RecordedOp& op) { write_op(out, op); });
  out << '}';
  return out.str();
}

}  // namespace trainhost::kit
