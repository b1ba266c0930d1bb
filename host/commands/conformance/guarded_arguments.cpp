#include "commands/conformance/guarded_arguments.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <trainhost/sdk/program.hpp>
#include <trainhost/sdk/records.hpp>

#include <algorithm>
#include <cstring>
#include <new>

#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {
namespace {

// As a number, a pointer or a count, it is of no use: NaN, unmapped or huge.
constexpr std::byte kPoison{0xFF};
// So that a plugin that writes a whole struct over a shorter one still hits the guard.
constexpr size_t kGuardBytes = 2 * sizeof(ThPrecisionPolicy);
constexpr size_t kLaterFields = 24;

bool is_poison(std::byte byte) {
  return byte == kPoison;
}

template <class Record>
size_t lent_size(const Record& record, Sizes sizes) {
  // These end in text or a DLTensor, whose zeros are within a field.
  constexpr bool kIsWhole =
      std::is_same_v<Record, ThPrecisionPolicy> || std::is_same_v<Record, ThNamedTensor>;
  if (sizes == Sizes::longer) return sizeof record + kLaterFields;
  if (sizes == Sizes::same || kIsWhole) return sizeof record;
  const auto* bytes = reinterpret_cast<const std::byte*>(&record);
  size_t size = sizeof record;
  while (bytes[size - 1] == std::byte{0}) --size;
  return std::min((size + 7) / 8 * 8, sizeof record);
}

}  // namespace

GuardedArguments::Block& GuardedArguments::block(std::string name, const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  Block& added = blocks_.emplace_back(std::move(name), std::vector(size + kGuardBytes, kPoison),
                                      std::vector(first, first + size));
  std::ranges::copy(added.given, added.bytes.begin());
  return added;
}

const void* GuardedArguments::fenced(const void* data, size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  fences_.emplace_back(pages, [page](void* first) { munmap(first, 2 * page); });
  if (mprotect(pages, page, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  const void* copy = std::memcpy(static_cast<std::byte*>(pages) + page - size, data, size);
  if (mprotect(pages, page, PROT_READ) != 0) throw std::bad_alloc();
  return copy;
}

template <class Record>
ThArray GuardedArguments::records(const std::vector<Record>& ours) {
  if (ours.empty()) return {};
  const size_t stride = sizeof(Record) + (sizes_ == Sizes::longer ? kLaterFields : 0);
  std::vector bytes(ours.size() * stride, kPoison);
  for (size_t i = 0; i < ours.size(); ++i) {
    Record copy = ours[i];
    copy.struct_size = lent_size(copy, sizes_);
    std::memcpy(&bytes[i * stride], &copy, std::min<size_t>(copy.struct_size, sizeof copy));
  }
  return {block("an argument", bytes.data(), bytes.size()).bytes.data(), ours.size(), stride};
}

template <class Record>
const Record* GuardedArguments::record(const Record& ours) {
  const void* copy = records(std::vector{ours}).data;
  if (sizes_ == Sizes::shorter) copy = fenced(copy, lent_size(ours, sizes_));
  return static_cast<const Record*>(copy);
}

ThArray GuardedArguments::numbers(const ThArray& ours) {
  if (ours.count == 0) return {};
  return {block("an argument", ours.data, ours.count * ours.stride).bytes.data(), ours.count,
          ours.stride};
}

const char* GuardedArguments::guard(const char* text) {
  if (sdk::text_of(text).empty()) return sizes_ == Sizes::shorter ? nullptr : text;
  return reinterpret_cast<const char*>(block("a text", text, std::strlen(text) + 1).bytes.data());
}

ThNode GuardedArguments::node(ThNode ours) {
  std::vector attributes = sdk::elements_of<ThAttribute>(ours.attributes);
  for (ThAttribute& attribute : attributes) {
    attribute = {attribute.struct_size, guard(attribute.name), numbers(attribute.integers),
                 numbers(attribute.reals), guard(attribute.text)};
  }
  return {ours.struct_size,      guard(ours.name),        guard(ours.op),     numbers(ours.inputs),
          numbers(ours.outputs), numbers(ours.variables), records(attributes)};
}

const ThProgram* GuardedArguments::guard(const ThProgram* program) {
  const auto named = [&]<class Record>(std::vector<Record> all) {
    for (Record& each : all) {
      each.name = guard(each.name);
      each.shape = numbers(each.shape);
    }
    return records(all);
  };
  ThProgram copy = *program;
  copy.values = named(sdk::elements_of<ThValue>(copy.values));
  copy.variables = named(sdk::elements_of<ThVariable>(copy.variables));
  std::vector nodes = sdk::elements_of<ThNode>(copy.nodes);
  for (ThNode& each : nodes) each = node(each);
  copy.nodes = records(nodes);
  for (ThArray* indices : {&copy.inputs, &copy.targets, &copy.outputs})
    *indices = numbers(*indices);
  copy.loss = record(node(*copy.loss));
  copy.optimizer = record(node(*copy.optimizer));
  return record(copy);
}

const ThCompileOptions* GuardedArguments::guard(const ThCompileOptions* options) {
  ThCompileOptions copy = *options;
  copy.backend = guard(copy.backend);
  copy.mode = guard(copy.mode);
  const bool is_default = sdk::field_text(copy.precision->precision) == "fp32";
  copy.precision = sizes_ == Sizes::shorter && is_default ? nullptr : record(*copy.precision);
  copy.usual_groups = records(sdk::elements_of<ThGroup>(copy.usual_groups));
  return record(copy);
}

const ThPrecisionRequest* GuardedArguments::guard(const ThPrecisionRequest* request) {
  return record(ThPrecisionRequest{request->struct_size, request->mixed, guard(request->precision),
                                   guard(request->compile)});
}

const ThPerformanceOptions* GuardedArguments::guard(const ThPerformanceOptions* options) {
  return record(*options);
}

DLTensor GuardedArguments::tensor(DLTensor ours, bool is_output) {
  const std::span<const int64_t> shape(ours.shape, ours.ndim);
  const size_t size = sdk::element_count(shape) * (ours.dtype.bits / 8);
  Block& data = block("a tensor", ours.data, size);
  if (is_output) {
    data.output = ours.data;
    data.returned = size;
    std::ranges::fill(data.bytes, kPoison);
  }
  ours.data = data.bytes.data();
  ours.shape = static_cast<int64_t*>(const_cast<void*>(numbers(sdk::array_of(shape)).data));
  return ours;
}

const DLTensor* GuardedArguments::guard(const DLTensor* ours) {
  const DLTensor copy = tensor(*ours, ours == destination_);
  return reinterpret_cast<const DLTensor*>(block("an argument", &copy, sizeof copy).bytes.data());
}

const ThBatch* GuardedArguments::guard(const ThBatch* batch) {
  std::vector tensors = sdk::elements_of<ThNamedTensor>(batch->tensors);
  for (ThNamedTensor& named : tensors)
    named = {named.struct_size, guard(named.name), tensor(named.tensor, batch == destination_)};
  ThBatch copy = *batch;
  copy.tensors = records(tensors);
  return record(copy);
}

const ThStep* GuardedArguments::guard(const ThStep* step) {
  ThStep copy = *step;
  copy.groups = records(sdk::elements_of<ThGroup>(copy.groups));
  return record(copy);
}

template <class Record>
Record* GuardedArguments::output(const char* name, Record* ours, size_t last_field) {
  uint32_t size = sizeof(Record);
  if (sizes_ == Sizes::longer) size += kLaterFields;
  if (sizes_ == Sizes::shorter) size = last_field;
  std::vector<std::byte> blank(size);
  std::memcpy(blank.data(), &size, sizeof size);
  Block& added = block(name, blank.data(), size);
  added.output = ours;
  added.skipped = sizeof size;
  added.returned = std::min<size_t>(size, sizeof(Record));
  return reinterpret_cast<Record*>(added.bytes.data());
}

ThError* GuardedArguments::guard(ThError* ours) {
  return output("ThError", ours, sizeof *ours);
}
ThDeviceInfo* GuardedArguments::guard(ThDeviceInfo* ours) {
  return output("ThDeviceInfo", ours, offsetof(ThDeviceInfo, compile_backends));
}
ThPrecisionPolicy* GuardedArguments::guard(ThPrecisionPolicy* ours) {
  return output("ThPrecisionPolicy", ours, offsetof(ThPrecisionPolicy, reason));
}
ThMemoryEstimate* GuardedArguments::guard(ThMemoryEstimate* ours) {
  return output("ThMemoryEstimate", ours, offsetof(ThMemoryEstimate, backend));
}
ThMemoryUsage* GuardedArguments::guard(ThMemoryUsage* ours) {
  return output("ThMemoryUsage", ours, offsetof(ThMemoryUsage, peak_bytes));
}
ThExecutableInfo* GuardedArguments::guard(ThExecutableInfo* ours) {
  return output("ThExecutableInfo", ours, offsetof(ThExecutableInfo, state));
}
ThResult* GuardedArguments::guard(ThResult* ours) {
  return output("ThResult", ours, offsetof(ThResult, gradient_norm));
}

void GuardedArguments::end(const char* function) {
  fences_.clear();
  for (Block& each : blocks_) {
    const size_t size = each.given.size();
    require(std::all_of(each.bytes.begin() + size, each.bytes.end(), is_poison),
            "{} wrote past the {} bytes of {}", function, size, each.name);
    const size_t fixed = each.output == nullptr ? size : each.skipped;
    require(std::equal(each.given.begin(), each.given.begin() + fixed, each.bytes.begin()),
            "{} changed {}{}", function, each.output == nullptr ? "" : "the struct_size of ",
            each.name);
    if (each.output != nullptr) {
      std::copy(each.bytes.begin() + each.skipped, each.bytes.begin() + each.returned,
                static_cast<std::byte*>(each.output) + each.skipped);
    }
    std::ranges::fill(each.bytes, kPoison);
    each.bytes.back() = std::byte{0};
  }
}

}  // namespace trainhost::conformance
