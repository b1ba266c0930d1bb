#include "run/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "failure.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Returns errno, or 0.
int write_parts(const fs::path& path, const char* mode, std::span<const std::string_view> parts,
                bool durable) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return errno;
  bool written = true;
  for (const std::string_view part : parts) {
    written = written && std::fwrite(part.data(), 1, part.size(), file) == part.size();
  }
  written = written && std::fflush(file) == 0 && (!durable || fsync(fileno(file)) == 0);
  const int error = written ? 0 : errno;
  return std::fclose(file) != 0 && written ? errno : error;
}

[[noreturn]] void report(const fs::path& path, int error) {
  fail(ExitCode::unexpected,
       "{}: cannot be written: {}; free some space, or choose another --output", path.string(),
       std::strerror(error));
}

}  // namespace

void replace_file(const fs::path& path, std::span<const std::string_view> parts) {
  const fs::path partial = path.string() + ".partial";
  int error = write_parts(partial, "wb", parts, true);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return;
  std::remove(partial.c_str());
  report(path, error);
}

void replace_file(const fs::path& path, std::string_view content) {
  replace_file(path, std::span(&content, 1));
}

void append_to_file(const fs::path& path, std::string_view content) {
  if (const int error = write_parts(path, "ab", std::span(&content, 1), false)) report(path, error);
}

}  // namespace trainhost
