// One file of data, and what its name and its place say about it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

// The first three number the splits. `open` is for the shares to decide.
enum class Place : uint8_t { training, validation, test, open, left_out };

inline bool is_held_out(Place place) {
  return place == Place::validation || place == Place::test;
}

enum class Format : uint8_t {
  table,
  npy,
  parquet,
  xlsx,
  mat,
  arff,
  tsf,
  acquisition,
  ts,
  ucr,
  npz,
  sound,
  image,
  idx,
  idx_labels,
  pickle,
  memory,
  unknown
};

struct DataFile {
  std::filesystem::path path;
  std::string name;  // for messages: within an archive, the path that it has there
  Format format = Format::unknown;
  std::optional<std::string> label{};  // by its folder or its name
  Place place = Place::open;
  std::filesystem::path inner{};  // from the top of the data
  std::string group{};
  // It is below or beside other data, and is passed over unless it has the same columns.
  bool is_aside = false;
};

Format format_of(const std::filesystem::path& file, const DataSettings& config);

// The split that a word names, such as "train", "val", "testing" and the like, in any case.
Place place_called(const std::string& word);
// The split in a file's name, such as "GunPoint_TRAIN.ts", "test_data.csv" or
// "t10k-images-idx3-ubyte.gz".
Place place_by_name(const std::filesystem::path& file);

// Warnings about files: each is given once, however many files it is about.
class Notes {
 public:
  void add(const std::string& note, const std::string& file) { files_[note].push_back(file); }
  void warn() const;

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace trainhost
