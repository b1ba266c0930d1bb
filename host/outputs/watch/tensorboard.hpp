// TensorBoard's event files: TFRecords of tensorflow.Event messages, of which scalars need five
// fields, too few to link Protocol Buffers for.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/files.hpp"
#include "store/records.hpp"

namespace trainhost {

class EventFile {
 public:
  // It tells TensorBoard to forget what earlier files have from `first_step` on.
  EventFile(const std::filesystem::path& path, int64_t first_step);

  void add(const Scalars& scalars, int64_t step, double time);
  void sync() { file_.sync(); }

 private:
  void add_event(const std::string& content, int64_t step, double time);

  OutputFile file_;
};

}  // namespace trainhost
