// Generated data, for trying trainhost out and for benchmarks. It is a model of nothing real.
#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "data/corpus.hpp"

namespace trainhost {
namespace {

// A vibration: a tone whose pitch and overtone depend on the class, under noise.
void add_vibration(double position, int64_t channels, int64_t length, Random& random,
                   Store<float>& values) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const double frequency = (0.04 + (0.12 * position)) * random.uniform(0.92, 1.08);  // turns a step
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double phase = random.uniform(0, kTurn);
    const double amplitude = random.uniform(0.5, 1.5);
    for (int64_t step = 0; step < length; ++step) {
      const double angle = (kTurn * frequency * static_cast<double>(step)) + phase;
      const double tone = std::sin(angle) + (0.5 * position * std::sin(2 * angle));
      values.push_back(static_cast<float>((amplitude * tone) + random.normal()));
    }
  }
}

}  // namespace

Corpus generate_corpus(const GeneratedData& request, const Settings& config) {
  const bool series = request.shape.size() > 1;  // an image is one, cut into lines
  const int64_t length = sdk::element_count(request.shape) / request.shape[0];
  Corpus corpus;
  corpus.sources = {"generated data"};
  corpus.channels = request.shape[0];
  if (request.shape.size() != 2) corpus.fixed_shape = request.shape;
  for (int64_t label = 0; config.task.classifies() && label < request.classes; ++label) {
    corpus.labels.push_back("generated_" + std::to_string(label));
  }

  Random random(config.seed, Random::Purpose::generated_data, 0);
  // Features are a cloud around a centre for each class.
  std::vector<double> centres(series ? 0 : request.classes * corpus.channels);
  for (double& centre : centres) centre = random.normal();
  corpus.values.reserve(request.samples * corpus.channels * length);
  for (int64_t row = 0; row < request.samples; ++row) {
    const int64_t label = row % request.classes;
    const bool is_flag = config.task.reconstructs() && label > 0;
    corpus.recordings.push_back({corpus.values.size(), length, is_flag ? 1 : label, 0, row});
    if (series) {
      const double position = static_cast<double>(label) / static_cast<double>(request.classes - 1);
      add_vibration(position, corpus.channels, length, random, corpus.values);
      continue;
    }
    for (int64_t feature = 0; feature < corpus.channels; ++feature) {
      const double centre = centres[(label * corpus.channels) + feature];
      corpus.values.push_back(static_cast<float>(centre + (0.7 * random.normal())));
    }
  }
  return corpus;
}

}  // namespace trainhost
