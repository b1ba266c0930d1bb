#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/program_codec.hpp>

#include <utility>

namespace trainhost::sdk {
namespace {

void check_index(int32_t index, size_t count, const std::string& owner) {
  if (index < 0 || std::cmp_greater_equal(index, count)) {
    throw Error(TH_INVALID, owner + " refers to entry " + std::to_string(index) + " of a list of " +
                                std::to_string(count));
  }
}

std::vector<int32_t> indices(const ThArray& array, size_t count, const std::string& owner) {
  std::vector<int32_t> copy = elements_of<int32_t>(array);
  for (const int32_t index : copy) check_index(index, count, owner);
  return copy;
}

Attribute decode_attribute(const ThAttribute& attribute) {
  if (attribute.integers.count > 0) return elements_of<int64_t>(attribute.integers);
  if (attribute.reals.count > 0) return elements_of<double>(attribute.reals);
  return std::string(text_of(attribute.text));
}

Node decode_node(const ThNode& source, const Program& program) {
  Node node;
  node.name = text_of(source.name);
  node.op = text_of(source.op);
  const std::string owner = "node " + node.name;
  node.inputs = indices(source.inputs, program.values.size(), owner);
  node.outputs = indices(source.outputs, program.values.size(), owner);
  node.variables = indices(source.variables, program.variables.size(), owner);
  for (const ThAttribute& attribute : elements_of<ThAttribute>(source.attributes)) {
    node.attributes.emplace(text_of(attribute.name), decode_attribute(attribute));
  }
  return node;
}

}  // namespace

Program decode_program(const ThProgram* program) {
  const ThProgram source = read_record(program);
  Program copy;
  copy.group_count = std::max(source.group_count, 1);
  copy.seed = source.seed;
  for (const ThValue& value : elements_of<ThValue>(source.values)) {
    copy.values.push_back({.name = std::string(text_of(value.name)),
                           .shape = elements_of<int64_t>(value.shape),
                           .dtype = value.dtype});
  }
  for (const ThVariable& variable : elements_of<ThVariable>(source.variables)) {
    const std::string name(text_of(variable.name));
    check_index(variable.group, copy.group_count, "the group of " + name);
    copy.variables.push_back({.name = name,
                              .shape = elements_of<int64_t>(variable.shape),
                              .is_parameter = variable.kind == TH_VARIABLE_PARAMETER,
                              .group = variable.group});
  }
  for (const ThNode& node : elements_of<ThNode>(source.nodes)) {
    copy.nodes.push_back(decode_node(node, copy));
  }
  copy.inputs = indices(source.inputs, copy.values.size(), "an input");
  copy.targets = indices(source.targets, copy.values.size(), "a target");
  copy.outputs = indices(source.outputs, copy.values.size(), "an output");
  if (copy.inputs.size() != 1 || copy.targets.size() != 1 || copy.outputs.size() != 1)
    throw Error(TH_UNSUPPORTED, "only programs of one input, one target and one output are known");
  copy.loss = decode_node(read_record(source.loss), copy);
  copy.optimizer = decode_node(read_record(source.optimizer), copy);
  return copy;
}

EncodedProgram::EncodedProgram(const Program& program)
    : loss_(encode(program.loss)), optimizer_(encode(program.optimizer)) {
  for (const Value& value : program.values) {
    ThValue& record = values_.emplace_back(blank_record<ThValue>());
    record.dtype = value.dtype;
    record.name = value.name.c_str();
    record.shape = array_of(value.shape);
  }
  for (const Variable& variable : program.variables) {
    ThVariable& record = variables_.emplace_back(blank_record<ThVariable>());
    record.kind = variable.is_parameter ? TH_VARIABLE_PARAMETER : TH_VARIABLE_BUFFER;
    record.name = variable.name.c_str();
    record.shape = array_of(variable.shape);
    record.group = variable.group;
  }
  for (const Node& node : program.nodes) nodes_.push_back(encode(node));

  program_.struct_size = sizeof program_;
  program_.group_count = program.group_count;
  program_.seed = program.seed;
  program_.values = array_of(values_);
  program_.variables = array_of(variables_);
  program_.nodes = array_of(nodes_);
  program_.inputs = array_of(program.inputs);
  program_.targets = array_of(program.targets);
  program_.outputs = array_of(program.outputs);
  program_.loss = &loss_;
  program_.optimizer = &optimizer_;
}

ThNode EncodedProgram::encode(const Node& node) {
  std::vector<ThAttribute>& attributes = attributes_.emplace_back();
  for (const auto& [name, value] : node.attributes) {
    ThAttribute& record = attributes.emplace_back(blank_record<ThAttribute>());
    record.name = name.c_str();
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
      record.integers = array_of(*integers);
    } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
      record.reals = array_of(*reals);
    } else {
      record.text = std::get<std::string>(value).c_str();
    }
  }
  auto record = blank_record<ThNode>();
  record.name = node.name.c_str();
  record.op = node.op.c_str();
  record.inputs = array_of(node.inputs);
  record.outputs = array_of(node.outputs);
  record.variables = array_of(node.variables);
  record.attributes = array_of(attributes);
  return record;
}

}  // namespace trainhost::sdk
