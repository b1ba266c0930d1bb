// Zip and tar archives, and compressed files, through libarchive.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct archive;

namespace trainhost {

// Judges by the file's name alone.
bool is_archive(const std::filesystem::path& file);

// What a compressed format of data may expand to: 2^25 values, or 200 for each of the file's bytes.
uint64_t most_values_in(const std::filesystem::path& file);

// Reads entries in turn. Rejects damage, more than 2 million entries, and content of more than
// 256 MiB that is also more than 200 times the file's size.
class ArchiveReader {
 public:
  struct Entry {
    enum class Kind : uint8_t { file, folder, other };
    std::string name;
    Kind kind = Kind::file;
  };

  // A compressed file that is no archive has one entry, named as the file without its ending.
  explicit ArchiveReader(const std::filesystem::path& file);

  std::optional<Entry> next();
  // The current entry's content.
  void read(const std::function<void(std::string_view)>& take);
  std::string read();

 private:
  [[noreturn]] void reject_damage() const;
  void check_expansion(uint64_t bytes) const;

  std::filesystem::path file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  uint64_t most_bytes_;
  uint64_t bytes_ = 0;
  int64_t entries_ = 0;
};

// Into `folder`, which must be empty. Rejects links, and paths that would lead out of it.
void extract_archive(const std::filesystem::path& file, const std::filesystem::path& folder);

}  // namespace trainhost
