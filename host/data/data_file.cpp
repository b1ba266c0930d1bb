#include "data/data_file.hpp"

#include <fstream>

#include "base/log.hpp"
#include "base/text.hpp"

namespace trainhost {

namespace fs = std::filesystem;

namespace {

// Other JSON files describe the data, or have nothing to do with it.
bool is_acquisition(const fs::path& file) {
  std::string start(4096, ' ');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find("\"payload\"") != std::string::npos;
}

}  // namespace

Format format_of(const fs::path& file, const DataSettings& config) {
  static const std::map<std::string, Format> formats{
      {".csv", Format::table},       {".tsv", Format::table},  {".txt", Format::table},
      {".npy", Format::npy},         {".ts", Format::ts},      {".npz", Format::npz},
      {".parquet", Format::parquet}, {".pq", Format::parquet}, {".xlsx", Format::xlsx},
      {".xlsm", Format::xlsx},       {".mat", Format::mat},    {".arff", Format::arff},
      {".tsf", Format::tsf},         {".wav", Format::sound},  {".flac", Format::sound},
      {".ogg", Format::sound},       {".opus", Format::sound}, {".mp3", Format::sound},
      {".aif", Format::sound},       {".aiff", Format::sound}, {".w64", Format::sound},
      {".au", Format::sound},        {".png", Format::image},  {".jpg", Format::image},
      {".jpeg", Format::image},      {".bmp", Format::image},  {".pkl", Format::pickle},
      {".pickle", Format::pickle}};
  const std::string name = lowercase(file.filename().string());
  if (name.find("idx3-ubyte") != std::string::npos) return Format::idx;
  if (name.find("idx1-ubyte") != std::string::npos) return Format::idx_labels;
  if (name.ends_with(".json") && is_acquisition(file)) return Format::acquisition;
  const auto found = formats.find(fs::path(name).extension().string());
  if (found == formats.end()) return Format::unknown;
  if (found->second != Format::table || config.format == "table") return found->second;
  const std::string stem = file.stem().string();
  const bool named_so =
      !name.ends_with(".csv") && (stem.ends_with("_TRAIN") || stem.ends_with("_TEST"));
  return config.format == "ucr" || named_so ? Format::ucr : Format::table;
}

Place place_called(const std::string& word) {
  static const std::map<std::string, Place> places{
      {"train", Place::training},        {"training", Place::training}, {"val", Place::validation},
      {"valid", Place::validation},      {"test", Place::test},         {"testing", Place::test},
      {"validation", Place::validation}, {"t10k", Place::test}};
  const auto found = places.find(lowercase(word));
  return found == places.end() ? Place::open : found->second;
}

Place place_by_name(const fs::path& file) {
  const std::string stem = file.stem().string();
  const Place by_last_word = place_called(stem.substr(stem.find_last_of("_- ") + 1));
  return by_last_word != Place::open ? by_last_word
                                     : place_called(stem.substr(0, stem.find_first_of("_- ")));
}

void Notes::warn() const {
  for (const auto& [note, files] : files_) {
    logger().warn("{}{}: {}", files.front(),
                  files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "", note);
  }
}

}  // namespace trainhost
