// Reads the config's paths into a corpus.
#pragma once

#include <memory>
#include <span>

#include "data/corpus_builder.hpp"
#include "data/dataset.hpp"
#include "formats/modules.hpp"
#include "formats/npy.hpp"

namespace trainhost {

// The input and any separate test data. Classes, columns and targets keep any order and roles that
// `trained` has for them. Chooses the open keys that say how files are read.
Corpus read_corpus(DataSettings& config, const Fitted& trained);

// The readers behind it.
using NamedArrays = std::vector<std::pair<std::string, std::unique_ptr<NpyArray>>>;
NamedArrays read_npz(const DataFile& file);
// Empty unless the variables are whole samples and their answers, rather than a table.
NamedArrays sample_arrays(const std::vector<modules::Matrix>& matrices);
void add_arrays(const NamedArrays& arrays, const DataFile& file, DataSettings& config,
                CorpusBuilder& builder);
void read_idx(const DataFile& file, const DataSettings& config, CorpusBuilder& builder);
void read_images(std::span<const DataFile> files, const DataSettings& config,
                 CorpusBuilder& builder);
void read_clips(std::span<const DataFile> files, const DataSettings& config,
                CorpusBuilder& builder);

}  // namespace trainhost
