// Files that say which split each file or sample is in.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "data/corpus.hpp"
#include "data/data_file.hpp"

namespace trainhost {

// Judges by the file's name alone.
bool is_split_list(const std::filesystem::path& file);

// Whether `root` or its annotations/ has a list of test files.
bool has_test_list(const std::filesystem::path& root);

// Places `files` as the lists in `root` or its annotations/ say, with paths from `folder`. A file
// that is in two lists is there twice afterwards.
void apply_split_lists(const std::filesystem::path& root, const std::filesystem::path& folder,
                       std::vector<DataFile>& files);

// Places recordings as the config's files of indices say, if it has any. They number those that
// are not held out already.
void apply_index_files(const DataSettings& config, std::span<Recording> recordings);

}  // namespace trainhost
