#include "formats/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <fstream>

#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// libarchive converts names to the thread's locale, and loses those that it cannot.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = [] {
      const locale_t usual = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
      return usual != nullptr ? usual : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
    }();
    previous_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(previous_); }

 private:
  locale_t previous_;
};

bool is_compressed(const fs::path& file) {
  const std::string ending = lowercase(file.extension().string());
  return ending == ".gz" || ending == ".bz2" || ending == ".xz" || ending == ".zst";
}

fs::path place_within(std::string name, const fs::path& archive) {
  std::ranges::replace(name, '\\', '/');  // as Windows's own tools once wrote them
  const fs::path path(name);
  if (path.is_absolute() || std::ranges::count(path, "..") > 0) {
    reject("{}: its entry {} leads out of the archive's folder; pack it again with relative paths",
           archive.string(), quote(name));
  }
  return path;
}

}  // namespace

bool is_archive(const fs::path& file) {
  const std::string ending = lowercase(file.extension().string());
  return ending == ".zip" || ending == ".tar" || ending == ".tgz" || is_compressed(file);
}

uint64_t most_values_in(const fs::path& file) {
  std::error_code unknown;  // reading it reports that
  const uintmax_t size = fs::file_size(file, unknown);
  return std::max<uint64_t>(uint64_t{1} << 25U, unknown ? 0 : 200 * size);
}

ArchiveReader::ArchiveReader(const fs::path& file)
    : file_(file),
      archive_(archive_read_new(), archive_read_free),
      most_bytes_(std::max<uint64_t>(uint64_t{256} << 20U, 200 * fs::file_size(file))) {
  const Utf8Locale locale;
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_format_tar,
                             // The other zip reader would take a file that has lost its end.
                             archive_read_support_format_zip_seekable}) {
    support(archive_.get());
  }
  if (is_compressed(file)) archive_read_support_format_raw(archive_.get());
  if (archive_read_open_filename(archive_.get(), file.c_str(), 1U << 16U) != ARCHIVE_OK)
    reject_damage();
}

std::optional<ArchiveReader::Entry> ArchiveReader::next() {
  constexpr int64_t kMostEntries = 2'000'000;
  const Utf8Locale locale;
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status < ARCHIVE_WARN || archive_entry_pathname(entry) == nullptr) reject_damage();
  if (++entries_ > kMostEntries) {
    reject("{}: has more than {} entries; unpack it yourself", file_.string(),
           format_count(kMostEntries));
  }
  if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return Entry{file_.stem()};
  check_expansion(std::max<int64_t>(archive_entry_size(entry), 0));
  Entry found{decode_name(archive_entry_pathname(entry), "cp437"), Entry::Kind::other};
  if (archive_entry_filetype(entry) == AE_IFDIR || found.name.ends_with('\\')) {
    found.kind = Entry::Kind::folder;
  } else if (archive_entry_filetype(entry) == AE_IFREG &&
             archive_entry_hardlink(entry) == nullptr) {
    found.kind = Entry::Kind::file;
  }
  return found;
}

void ArchiveReader::read(const std::function<void(std::string_view)>& take) {
  std::array<char, 65536> chunk;
  while (const la_ssize_t count = archive_read_data(archive_.get(), chunk.data(), chunk.size())) {
    if (count < 0) reject_damage();
    check_expansion(count);
    bytes_ += count;
    take({chunk.data(), static_cast<size_t>(count)});
  }
}

std::string ArchiveReader::read() {
  std::string bytes;
  read([&](std::string_view part) { bytes += part; });
  return bytes;
}

void ArchiveReader::check_expansion(uint64_t bytes) const {
  if (bytes_ + bytes <= most_bytes_) return;
  reject(
      "{}: expands to more than {}, over 200 times its size; if that is right, unpack it "
      "yourself or save it uncompressed",
      file_.string(), format_bytes(most_bytes_));
}

void ArchiveReader::reject_damage() const {
  const char* reason = archive_error_string(archive_.get());
  reject("{}: is damaged, or no archive ({}); copy or save it again", file_.string(),
         reason == nullptr ? "no reason is known" : reason);
}

void extract_archive(const fs::path& file, const fs::path& folder) {
  using Kind = ArchiveReader::Entry::Kind;
  ArchiveReader reader(file);
  while (const std::optional<ArchiveReader::Entry> entry = reader.next()) {
    const fs::path target = folder / place_within(entry->name, file);
    if (entry->kind == Kind::other) {
      reject(
          "{}: its entry {} is a link or a device; pack plain files, as with `tar -h "
          "--hard-dereference`",
          file.string(), quote(entry->name));
    }
    fs::create_directories(entry->kind == Kind::folder ? target : target.parent_path());
    if (entry->kind == Kind::folder) continue;
    if (fs::exists(target)) {
      reject("{}: holds {} twice; pack it again", file.string(), quote(entry->name));
    }
    std::ofstream out(target, std::ios::binary);
    reader.read([&](std::string_view part) { out << part; });
    out.close();
    if (!out) {
      fail(ExitCode::unexpected,
           "{}: cannot be written: {}; free some space, or set TRAINHOST_CACHE", target.string(),
           std::strerror(errno));
    }
  }
}

}  // namespace trainhost
