// Where a run's files go.
#pragma once

#include <filesystem>
#include <string>

#include "config/config.hpp"

namespace trainhost {

struct RunFolder {
  std::filesystem::path path;

  std::filesystem::path config() const { return path / "config.yaml"; }
  std::filesystem::path best_weights() const { return path / "best.safetensors"; }
  std::filesystem::path metrics() const { return path / "metrics.jsonl"; }
  std::filesystem::path summary() const { return path / "summary.json"; }
  std::filesystem::path log() const { return path / "run.log"; }
};

class RunDestination {
 public:
  // `output` is --output, or empty for the config's choice. Rejects a folder that holds a run,
  // unless `overwrite`, but writes nothing: a run that fails its checks leaves no trace.
  RunDestination(const Config& config, const std::string& model_name, const std::string& output,
                 bool overwrite);

  // Whether these are the best weights of a run that is there now.
  bool holds(const std::filesystem::path& weights) const;

  // Makes the folder this run's own, even against another process.
  RunFolder claim() const;

 private:
  void check_free() const;

  std::filesystem::path path_;
  bool overwrite_;
  bool is_timestamped_ = false;  // then a taken name gets a number
};

}  // namespace trainhost
