// From the config's paths to a corpus.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/corpus_builder.hpp"

namespace trainhost {

// The input and any separate test data. `labels` and `channel_names` are those of a model that is
// trained already, or empty.
Corpus read_corpus(const Config& config, const std::vector<std::string>& labels,
                   const std::vector<std::string>& channel_names);

// The readers behind it.
void read_npz(const DataFile& file, const Config& config, CorpusBuilder& builder);
void read_idx(const DataFile& file, const Config& config, CorpusBuilder& builder);
void read_images(std::span<const DataFile> files, const Config& config, CorpusBuilder& builder);
void read_clips(std::span<const DataFile> files, const Config& config, CorpusBuilder& builder);

}  // namespace trainhost
