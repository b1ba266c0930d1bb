#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "config/config.hpp"
#include "config/yaml.hpp"
#include "model/model.hpp"

namespace trainhost::testing {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = (std::filesystem::temp_directory_path() / "trainhost-XXXXXX").string();
    path_ = std::filesystem::canonical(mkdtemp(pattern.data()));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << content;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

// The message with which `action` is rejected as bad input.
template <class Action>
std::string rejection(const Action& action) {
  try {
    action();
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.code(), ExitCode::bad_input);
    return failure.what();
  }
  return "(it was accepted)";
}

inline std::filesystem::path source_folder() {
  return SOURCE_FOLDER;
}

inline Config pinned_with(const std::vector<std::string>& overrides = {}) {
  return load_config(source_folder() / "tests/support/pinned.yaml", overrides);
}

inline Model model_of(const std::string& layers, const sdk::Shape& sample_shape, int64_t classes,
                      const std::vector<std::string>& overrides = {}) {
  return build_model(parse_yaml(layers, "layers.yaml"), sample_shape, classes,
                     pinned_with(overrides));
}

inline std::string zoo_layers(const std::string& name) {
  return yaml_flow(
      *read_yaml_file(source_folder() / "configs/models" / (name + ".yaml")).find("layers"));
}

}  // namespace trainhost::testing
