// From the config's paths to a corpus.
#pragma once

#include <span>

#include "data/corpus_builder.hpp"
#include "data/dataset.hpp"

namespace trainhost {

// The input and any separate test data. Classes, channels and targets keep any order that `trained`
// has for them. Chooses the sampling rate, if that is open.
Corpus read_corpus(Config& config, const Fitted& trained);

// The readers behind it.
void read_npz(const DataFile& file, const Config& config, CorpusBuilder& builder);
void read_idx(const DataFile& file, const Config& config, CorpusBuilder& builder);
void read_images(std::span<const DataFile> files, const Config& config, CorpusBuilder& builder);
void read_clips(std::span<const DataFile> files, const Config& config, CorpusBuilder& builder);

}  // namespace trainhost
