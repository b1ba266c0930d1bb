// dump_samples FILE CONFIG [KEY=VALUE]...: writes what a model would be given, for the tests'
// oracles to check. The file is a line of JSON, and then every sample's floats.
#include <fstream>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "config/config.hpp"
#include "data/dataset.hpp"

int main(int count, char** words) try {
  using namespace trainhost;
  if (count < 3) reject("usage: dump_samples FILE CONFIG [KEY=VALUE]...");
  const Dataset dataset =
      load_dataset(load_config(words[2], std::vector<std::string>(words + 3, words + count)));
  Json heading{{"shape", dataset.sample_shape}, {"labels", dataset.labels}};
  std::vector<float> values;
  for (const auto& [name, windows] : {std::pair{"training", &dataset.training},
                                      {"validation", &dataset.validation},
                                      {"test", &dataset.test}}) {
    std::vector<int64_t> labels(windows->size());
    const size_t start = values.size();
    values.resize(start + (windows->size() * sdk::element_count(dataset.sample_shape)));
    dataset.gather(*windows, values.data() + start, labels.data());
    heading[name] = {{"labels", labels}, {"targets", Json::array()}};
    for (const Window& window : *windows) {
      if (dataset.target_size() > 0) heading[name]["targets"].push_back(dataset.targets_of(window));
    }
  }
  std::ofstream out(words[1], std::ios::binary);
  out << json_text(heading) << '\n';
  out.write(reinterpret_cast<const char*>(values.data()),
            static_cast<std::streamsize>(std::span(values).size_bytes()));
  return out.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
