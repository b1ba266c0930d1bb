// TensorBoard's event files: TFRecords of tensorflow.Event messages, of which scalars need five
// fields, too few to link Protocol Buffers for.
#pragma once

#include <cstdint>
#include <filesystem>

#include "run/files.hpp"
#include "run/records.hpp"

namespace trainhost {

class EventFile {
 public:
  // It tells a TensorBoard that is watching the folder to forget the earlier files.
  explicit EventFile(const std::filesystem::path& path);

  void add(const Scalars& scalars, int64_t step, double time);

 private:
  void add_event(const std::string& content, int64_t step, double time);

  OutputFile file_;
};

}  // namespace trainhost
