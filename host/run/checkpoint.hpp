// best.safetensors: weights under PyTorch's names and layouts, and in its metadata all else that
// inference needs. docs/runs.md gives the format.
#pragma once

#include <filesystem>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "model/weights.hpp"

namespace trainhost {

void save_weights(const std::filesystem::path& path, const sdk::Program& program,
                  const Weights& weights, int64_t epoch, const Dataset& dataset,
                  const Config& config);

}  // namespace trainhost
