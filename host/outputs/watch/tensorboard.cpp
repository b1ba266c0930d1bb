#include "outputs/watch/tensorboard.hpp"

#include <bit>
#include <boost/crc.hpp>

#include "base/clock.hpp"

namespace trainhost {
namespace {

enum class Wire : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

// The fields' numbers in event.proto and summary.proto.
constexpr uint8_t kEventTime = 1;
constexpr uint8_t kEventStep = 2;
constexpr uint8_t kEventFileVersion = 3;
constexpr uint8_t kEventSummary = 5;
constexpr uint8_t kEventSessionLog = 7;
constexpr uint8_t kSummaryValue = 1;
constexpr uint8_t kValueTag = 1;
constexpr uint8_t kValueNumber = 2;
constexpr uint8_t kSessionStatus = 1;
constexpr uint8_t kStatusStart = 1;

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

template <class Number>
std::string raw(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

void put(std::string& message, uint8_t number, Wire wire, std::string_view content) {
  message += static_cast<char>((number * 8) + static_cast<int>(wire));
  if (wire == Wire::bytes) message += varint(content.size());
  message += content;
}

std::string masked_crc32c(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return raw(std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8U);
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& path, int64_t first_step) : file_(path) {
  std::string version;
  put(version, kEventFileVersion, Wire::bytes, "brain.Event:2");
  add_event(version, 0, unix_time());
  std::string status;
  put(status, kSessionStatus, Wire::varint, varint(kStatusStart));
  std::string start;
  put(start, kEventSessionLog, Wire::bytes, status);
  add_event(start, first_step, unix_time());
}

void EventFile::add(const Scalars& scalars, int64_t step, double time) {
  std::string summary;
  std::string value;
  for (const auto& [name, number] : scalars) {
    value.clear();
    put(value, kValueTag, Wire::bytes, name);
    put(value, kValueNumber, Wire::fixed32, raw(static_cast<float>(number)));
    put(summary, kSummaryValue, Wire::bytes, value);
  }
  std::string content;
  put(content, kEventSummary, Wire::bytes, summary);
  add_event(content, step, time);
}

void EventFile::add_event(const std::string& content, int64_t step, double time) {
  std::string event;
  put(event, kEventTime, Wire::fixed64, raw(time));
  put(event, kEventStep, Wire::varint, varint(step));
  event += content;
  const std::string size = raw(uint64_t{event.size()});
  file_.append(size + masked_crc32c(size) + event + masked_crc32c(event));
}

}  // namespace trainhost
