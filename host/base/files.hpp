// Writes that fail loudly.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace trainhost {

// An open file that is written at its end.
class OutputFile {
 public:
  // Keeps the first `kept_bytes` of what is there. Errors name `shown`, if it is given.
  explicit OutputFile(const std::filesystem::path& path, uint64_t kept_bytes = 0,
                      const std::filesystem::path& shown = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // The file's descriptor, for a library that writes the whole file.
  int descriptor() const { return descriptor_; }
  uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void overwrite(uint64_t offset, std::string_view bytes);
  // Returns once it would outlast a power cut.
  void sync();

 private:
  std::filesystem::path shown_;
  uint64_t size_;
  bool is_stream_;
  int descriptor_;
};

enum class Durability : uint8_t { synced, unsynced };

// A link at a path that the user has named is written through. One in a run's folder, which may
// have come from anyone, is replaced.
enum class Links : uint8_t { followed, replaced };

// Until it is committed, and after a crash or a full disk, the old file stays whole. The new one
// has its permissions. A pipe or a terminal is written to directly.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path, Links links = Links::replaced);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  OutputFile& file() { return file_; }
  // The old file, if there is one, moves to `backup`, if that is given.
  void commit(Durability durability, const std::filesystem::path& backup = {});

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;  // empty for a stream
  Links links_;
  OutputFile file_;
};

void replace_file(const std::filesystem::path& path, std::string_view content,
                  Durability durability = Durability::synced);
// Replaces a file at a path that the user has named.
void write_output(const std::filesystem::path& path, std::string_view content);

// A pipe or a device, which holds nothing that a write would replace.
bool is_stream(const std::filesystem::path& path);

// False where it cannot be told; whoever opens it reports that.
bool is_present(const std::filesystem::path& path);

}  // namespace trainhost
