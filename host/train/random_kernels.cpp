#include "train/random_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace trainhost {
namespace {

// A flat or coarsely recorded signal gives outputs that tie with each other, or with a quantile of
// theirs. Thresholds lie this share of the signal's size off such ties, so that every runtime's
// rounding gives the same counts.
constexpr float kOffTies = 1e-5F;
constexpr int64_t kMostChannelsOfAKernel = 9;
constexpr int64_t kSampledOutputs = 32;
constexpr int64_t kCompetitors = 8;

// The kernels of one dilation.
class KernelDrawer {
 public:
  KernelDrawer(const sdk::Program& program, const sdk::Node& bank, int64_t index,
               std::span<const float> inputs, float size, Random random)
      : pooling_(bank.text("pooling")),
        channels_(program.input_of(bank).shape[0]),
        length_(program.input_of(bank).shape[1]),
        taps_(program.variables[bank.variables[0]].shape[3]),
        dilation_(bank.integers("dilations")[index]),
        padding_(bank.integers("paddings")[index]),
        inputs_(inputs),
        size_(size),
        random_(random),
        outputs_(length_ + (2 * padding_) - ((taps_ - 1) * dilation_)),
        window_(channels_ * taps_) {
    // Every way to choose three taps, which for nine is MiniRocket's 84.
    for (int64_t a = 0; a < taps_; ++a) {
      for (int64_t b = a + 1; b < taps_; ++b) {
        for (int64_t c = b + 1; c < taps_; ++c) triples_.push_back({a, b, c});
      }
    }
    random_.shuffle(std::span(triples_));
    place_ = random_.uniform();
  }

  void draw(int64_t kernel, std::span<float> weights, std::span<float> thresholds) {
    std::ranges::fill(weights, 0.0F);
    if (pooling_ != "winner" || kernel % kCompetitors == 0) choose_channels();
    const std::span<const float> sample = any_sample();
    if (pooling_ == "winner") {
      draw_normal(weights);
      thresholds[0] = kOffTies * size_ * static_cast<float>(kernel % kCompetitors);
    } else if (pooling_ == "match") {
      cut_shapelet(weights);
      sample_outputs(weights, sample);
      thresholds[0] = std::max(quantile(random_.uniform(0.9, 0.95)), 0.0F) + (100 * kOffTies);
    } else {
      for (const int64_t channel : chosen_) {
        std::fill_n(&weights[channel * taps_], taps_, -1.0F);
        for (const int64_t tap : triples_[kernel % std::ssize(triples_)])
          weights[(channel * taps_) + tap] = 2;
      }
      sample_outputs(weights, sample);
      // Steps of the golden ratio spread the quantiles evenly, however many are taken.
      for (float& threshold : thresholds) {
        place_ = std::fmod(place_ + std::numbers::phi, 1);
        threshold =
            quantile(place_) + (kOffTies * size_ * static_cast<float>(taps_ * std::ssize(chosen_)));
      }
    }
  }

 private:
  std::span<const float> any_sample() {
    const size_t size = channels_ * length_;
    return inputs_.subspan(random_.below(inputs_.size() / size) * size, size);
  }

  void choose_channels() {
    chosen_.resize(channels_);
    std::iota(chosen_.begin(), chosen_.end(), 0);
    random_.shuffle(std::span(chosen_));
    const int64_t most = std::min(channels_, kMostChannelsOfAKernel);
    chosen_.resize(static_cast<size_t>(std::pow(most + 1, random_.uniform())));
  }

  static void take_mean_away(std::span<float> taps) {
    const double mean =
        std::accumulate(taps.begin(), taps.end(), 0.0) / static_cast<double>(taps.size());
    for (float& tap : taps) tap = static_cast<float>(tap - mean);
  }

  void draw_normal(std::span<float> weights) {
    for (const int64_t channel : chosen_) {
      const std::span<float> own = weights.subspan(channel * taps_, taps_);
      for (float& tap : own) tap = static_cast<float>(random_.normal());
      take_mean_away(own);
    }
    float total = 0;
    for (const float tap : weights) total += std::abs(tap);
    for (float& tap : weights) tap /= total;
  }

  float value_at(std::span<const float> sample, int64_t channel, int64_t output,
                 int64_t tap) const {
    const int64_t step = output + (tap * dilation_) - padding_;
    return step < 0 || step >= length_ ? 0 : sample[(channel * length_) + step];
  }

  // Writes a window whose channels have lost their means, and returns its squared length.
  float read_window(std::span<const float> sample, int64_t output, std::span<float> window) const {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      for (int64_t tap = 0; tap < taps_; ++tap)
        window[(channel * taps_) + tap] = value_at(sample, channel, output, tap);
      take_mean_away(window.subspan(channel * taps_, taps_));
    }
    return std::inner_product(window.begin(), window.end(), window.begin(), 0.0F);
  }

  void cut_shapelet(std::span<float> weights) {
    const std::span<const float> sample = any_sample();
    const float energy =
        read_window(sample, static_cast<int64_t>(random_.below(outputs_)), weights);
    for (float& tap : weights) tap /= std::sqrt(energy + 1e-6F);
  }

  // Some of a kernel's outputs, evenly apart and in order, which are enough for its quantiles.
  void sample_outputs(std::span<const float> weights, std::span<const float> sample) {
    const int64_t count = std::min(outputs_, kSampledOutputs);
    const auto start = static_cast<int64_t>(random_.below(outputs_));
    const bool is_match = pooling_ == "match";
    values_.clear();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t output = ((i * outputs_) + start) / count;
      float sum = 0;
      if (is_match) {
        const float energy = read_window(sample, output, window_);
        sum = std::inner_product(weights.begin(), weights.end(), window_.begin(), 0.0F) /
              std::sqrt(energy + 0.01F);
      } else {
        for (const int64_t channel : chosen_) {
          for (int64_t tap = 0; tap < taps_; ++tap)
            sum += weights[(channel * taps_) + tap] * value_at(sample, channel, output, tap);
        }
      }
      values_.push_back(sum);
    }
    std::ranges::sort(values_);
  }

  float quantile(double level) const {
    return values_[std::min(static_cast<size_t>(level * static_cast<double>(values_.size())),
                            values_.size() - 1)];
  }

  const std::string& pooling_;
  int64_t channels_;
  int64_t length_;
  int64_t taps_;
  int64_t dilation_;
  int64_t padding_;
  std::span<const float> inputs_;
  float size_;  // of the inputs
  Random random_;
  int64_t outputs_;  // of a kernel
  std::vector<float> window_;
  std::vector<float> values_;  // that a quantile is taken of
  std::vector<std::array<int64_t, 3>> triples_;
  std::vector<int64_t> chosen_;  // channels
  double place_ = 0;             // of the latest quantile
};

}  // namespace

void draw_kernels(Network& network, const sdk::Node& bank, std::span<const float> inputs,
                  uint64_t stream, std::optional<int64_t> threads) {
  const sdk::Shape& shape = network.program.variables[bank.variables[1]].shape;
  const std::span<float> weights = network.weights[bank.variables[0]];
  const std::span<float> thresholds = network.weights[bank.variables[1]];
  const size_t taps = weights.size() / (shape[0] * shape[1]);
  // A few times the root of the mean square, which one spike does not decide.
  const double squares = std::inner_product(inputs.begin(), inputs.end(), inputs.begin(), 0.0);
  const auto size =
      static_cast<float>(0.1 + (4 * std::sqrt(squares / static_cast<double>(inputs.size()))));
  parallel_for(shape[0], threads, [&](size_t index) {
    KernelDrawer drawer(
        network.program, bank, static_cast<int64_t>(index), inputs, size,
        {network.program.seed, Random::Purpose::fitted_layers, (stream << 16U) + index});
    for (int64_t kernel = 0; kernel < shape[1]; ++kernel) {
      const size_t own = (index * shape[1]) + kernel;
      drawer.draw(kernel, weights.subspan(own * taps, taps),
                  thresholds.subspan(own * shape[2], shape[2]));
    }
  });
}

}  // namespace trainhost
