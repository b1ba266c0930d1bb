// model_frame: the transforms of one frame of a series.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "data/features/frame_chain.hpp"
#include "data/features/q15.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

// th_bins_q15 has 32 bits for its sums.
constexpr int64_t kWidestWholeBin = 65535;

// A compiler multiplies in place of a division by a power of two.
Operations division_by(double divisor) {
  return std::exp2(std::ilogb(divisor)) == divisor ? Operations{.products = 1}
                                                   : Operations{.quotients = 1};
}

// Between two transforms, the values are reals at `x`, which each writes to `values_`. After one of
// the Q15 transforms they are whole numbers at `wholes_`, until another kind needs them.
class ChainWriter {
 public:
  ChainWriter(const InferenceSettings& config, const Core& core, int64_t frame_size, CUnit& unit)
      : config_(config),
        size_(frame_size),
        chain_(config, frame_size),
        unit_(unit),
        prices_(core, unit) {}

  // The body of model_frame, which writes to y.
  std::string write() {
    if (chain_.steps().empty()) {
      work_ += config_.scale == 1 ? Operations{.plain = 2, .loops = 1} * size_
                                  : Operations{.plain = 2, .loops = 1, .quotients = 1} * size_;
      return c_loop(size_, "y[i] = " + c_scaled(config_, "frame[i]"));
    }
    int64_t most = std::max(size_, bins_for(size_));
    for (const FrameChain::Step& step : chain_.steps()) most = std::max(most, kept_outputs(step));
    values_ = unit_.variables("values", CType::real, most);
    code_ = fmt::format("  const th_real* x = th_reals(frame, {}, {});\n", size_, values_);
    if (config_.scale != 1) map(c_scaled(config_, "x[i]"), division_by(config_.scale));
    for (const FrameChain::Step& step : chain_.steps()) {
      code_ += fmt::format("  /* {} */\n", step.name);
      if (!write_whole_step(step)) write_real_step(step);
    }
    make_real();
    work_ += prices_.copy(count_) + Operations{.plain = 30};
    return code_ + fmt::format("  th_store_floats(x, {}, y);\n", count_);
  }

  const Operations& work() const { return work_; }

 private:
  // Q15_MAG reads only the first half of a spectrum, as does FFT_POS_HALF.
  int64_t kept_outputs(const FrameChain::Step& step) const {
    const bool is_spectrum = step.name == "FFT_Q15" || step.name == "Q15_SCALE";
    return is_spectrum && config_.has_transform("Q15_MAG") ? std::min(step.outputs, size_ + 2)
                                                           : step.outputs;
  }

  template <class... Arguments>
  void call(const Operations& work, fmt::format_string<Arguments...> format,
            const Arguments&... arguments) {
    code_ += "  " + fmt::vformat(format, fmt::make_format_args(arguments...)) + ";\n";
    work_ += work;
  }

  // The reals are now at the start of `values_`.
  void rewind() {
    if (!std::exchange(is_rewound_, true)) code_ += fmt::format("  x = {};\n", values_);
  }

  void map(const std::string& formula, const Operations& each) {
    code_ += c_loop(count_, fmt::format("{}[i] = {}", values_, formula));
    work_ += (each + Operations{.plain = 2, .loops = 1}) * count_;
    rewind();
  }

  void make_real() {
    if (wholes_.empty()) return;
    map(fmt::format("{}[i]", std::exchange(wholes_, "")), {.conversions = 1});
  }

  // `rounds` is for TO_Q15. Any other transform cuts the reals.
  void make_whole(bool rounds) {
    if (!wholes_.empty()) return;
    wholes_ = unit_.variables("wholes", CType::int16, count_);
    if (rounds)
      return call(Operations{.plain = 9, .adds = 1} * count_, "th_to_q15(x, {}, {})", count_,
                  wholes_);
    code_ += c_loop(count_, wholes_ + "[i] = th_narrowed(x[i])");
    work_ += Operations{.plain = 5, .comparisons = 2, .conversions = 1} * count_;
  }

  std::string q15_record(int64_t size, const std::string& pairs) {
    std::vector fields{std::to_string(size / 2)};
    for (const std::vector<int64_t>& table : q15::fft_tables(size))
      fields.push_back(unit_.constants("table", CType::int16, table));
    fields.push_back(pairs);
    return unit_.record("th_fourier_q15", fields);
  }

  std::string guesses() { return unit_.constants("guesses", CType::int32, q15::root_guesses()); }

  bool has_simd() const {
    return unit_.variant == CVariant::dsp || unit_.variant == CVariant::helium;
  }

  Operations q15_transform_work(int64_t size) const {
    const int64_t pairs = size / 2;
    const int64_t bits = std::countr_zero(static_cast<uint64_t>(pairs));
    return Operations{.plain = has_simd() ? 62.0 : 190.0} * (bits / 2 * pairs / 4) +
           Operations{.plain = 26} * (bits % 2 * pairs) +
           Operations{.plain = has_simd() ? 20.0 : 48.0} * pairs;
  }

  Operations q15_magnitude_work(int64_t count) const {
    return Operations{.plain = has_simd() ? 36.0 : 55.0, .long_products = 10} * count;
  }

  int64_t bin_width(int64_t bins) const { return size_ / 2 / config_.analysis_bandwidth / bins; }

  // False, having written nothing, if the transform is of reals.
  bool write_whole_step(const FrameChain::Step& step) {
    const int64_t outputs = kept_outputs(step);
    if (step.name == "TO_Q15") {
      make_whole(true);
    } else if (step.name == "FFT_Q15") {
      make_whole(false);
      const std::string record = q15_record(size_, wholes_);
      wholes_ = unit_.variables("bins", CType::int16, std::max(outputs, size_ + 2));
      call(q15_transform_work(size_), "th_real_q15({}, {}, {})", record, wholes_, outputs / 2);
    } else if (step.name == "Q15_SCALE") {
      make_whole(false);
      call(Operations{.plain = has_simd() ? 6.0 : 8.0} * outputs, "th_shift_q15({}, {}, {})",
           wholes_, outputs, config_.q15_scale_factor);
    } else if (step.name == "Q15_MAG") {
      make_whole(false);
      call(q15_magnitude_work(outputs), "th_magnitudes_q15({}, {}, {})", wholes_, outputs,
           guesses());
    } else if (step.name == "DC_REMOVE" && !wholes_.empty()) {
      wholes_ = fmt::format("({} + 1)", wholes_);
    } else if (step.name == "BIN_Q15" && !wholes_.empty() &&
               bin_width(outputs) <= kWidestWholeBin) {
      const int64_t width = bin_width(outputs);
      call(Operations{.plain = 4} * (outputs * (width + 4)), "th_bins_q15({}, {}, {}, {}, {}, {})",
           wholes_, config_.min_bin, count_, outputs, width, config_.normalize_bin ? width : 1);
    } else {
      return false;
    }
    count_ = outputs;
    return true;
  }

  std::vector<double> hann_window() const {
    std::vector<double> window(size_ > 1 ? size_ : 0);
    for (size_t i = 0; i < window.size(); ++i) {
      const double turns = static_cast<double>(i) / static_cast<double>(size_ - 1);
      window[i] = (1 - std::cos(2 * std::numbers::pi * turns)) / 2;
    }
    return window;
  }

  void write_window() {
    std::vector<double> window = hann_window();
    if (window.empty()) return;
    if (chain_.steps().size() > 1 && chain_.steps()[1].name == "FFT_FE") {
      window_ = std::move(window);  // the transform applies it as it loads
      return;
    }
    window.resize((size_ + 1) / 2);
    map(fmt::format("x[i] * {}[i < {} ? i : {} - i]",
                    unit_.constants("window", CType::real, window), window.size(), size_ - 1),
        {.plain = 6, .products = 1});
  }

  // FFT_FE and all up to ABS, which leaves `outputs` of the magnitudes.
  void write_spectrum(int64_t outputs) {
    const bool has_window = !window_.empty();
    const bool rounds = config_.has_transform("ROUND_OFF");
    const std::string fourier =
        fourier_record(unit_, {spectrum_size_, window_, has_window}, values_);
    const int64_t half = (spectrum_size_ / 2) + 1;
    const int64_t divisor = config_.has_transform("NORMALIZE") ? size_ : 1;
    if (rounds || has_window) {
      Operations each{.plain = 12,
                      .products = 3,
                      .multiply_adds = has_window ? 3.0 : 1.0,
                      .conversions = prices_.is_fixed() ? 2.0 : 0.0};
      if (rounds) each += {.plain = 36, .quotients = 0.5};
      call(prices_.transform(spectrum_size_, has_window) + each * half,
           "th_real_magnitudes({}, x, {}, {})", fourier, divisor, rounds ? "TH_MATH(rint)" : "0");
    } else {
      call(prices_.powers(spectrum_size_, false), "th_magnitudes({}, x)", fourier);
    }
    work_ += prices_.roots(half);
    count_ = std::min(half, outputs);
    rewind();
    if (divisor > 1 && !rounds)
      map("x[i] * " + c_real(1 / static_cast<double>(divisor)), {.products = 1});
    if (outputs > half) {
      code_ += c_loop(outputs - half, fmt::format("{0}[{1} + i] = {0}[{2} - i]", values_, half,
                                                  spectrum_size_ - half));
      work_ += Operations{.plain = 4} * (outputs - half);
    }
    spectrum_size_ = 0;
  }

  void write_bins(bool is_q15, int64_t outputs) {
    const int64_t width = bin_width(outputs);
    call((Operations{.plain = 3, .adds = 1} * (width - 1) + Operations{.plain = 14}) * outputs,
         "th_bins(x, {}, {}, {}, {}, {})", config_.min_bin, count_, outputs, width, values_);
    count_ = outputs;
    rewind();
    if (config_.normalize_bin && width > 1)
      map(fmt::format("x[i] / {}", width), division_by(static_cast<double>(width)));
    if (is_q15) map("th_saturated(TH_MATH(floor)(x[i]))", {.plain = 20, .comparisons = 2});
  }

  // A threshold that is too small for a float still decides the logarithm of 0.
  void write_logarithm() {
    const double factor = config_.log_mul / std::log(config_.log_base);
    const double threshold = config_.log_threshold;
    const bool adds = threshold >= 1e-37;
    const Operations scaling{.adds = adds ? 1.0 : 0.0,
                             .products = prices_.is_fixed() ? 2.0 : 1.0,
                             .comparisons = 1,
                             .conversions = prices_.is_fixed() ? 1.0 : 0.0};
    map(fmt::format("x[i] == 0 ? {} : {} * th_log(x[i]{})",
                    c_real(factor * std::log(std::max(threshold, 1e-300))), c_real(factor),
                    adds ? " + " + c_real(threshold) : ""),
        prices_.logarithm() + scaling);
  }

  std::string spacing() const {
    const int64_t bins = config_.fft_size / 2;
    return c_real(config_.sampling_rate / 2 / static_cast<double>(bins));
  }

  std::string own_fourier() {
    const int64_t size = config_.fft_size;
    return fourier_record(unit_, {size},
                          unit_.variables("bins", CType::real, std::max(size, bins_for(size))));
  }

  // Of th_half_spectrum, and of what reads its bins.
  Operations half_spectrum_work() const {
    return prices_.powers(config_.fft_size, false) + prices_.roots(config_.fft_size / 2) +
           Operations{.plain = 9} * config_.fft_size;
  }
  Operations entropy_work() const {
    return (Operations{
                .plain = 8, .products = 1, .multiply_adds = 2, .quotients = 1, .comparisons = 1} +
            prices_.logarithm()) *
           (config_.fft_size / 2);
  }
  Operations dominance_work() const {
    return Operations{.plain = 8, .comparisons = 2} * (config_.fft_size / 2);
  }

  void write_windows(std::string_view name, int64_t outputs) {
    const int64_t hop = config_.stride_rows();
    const int64_t length = count_ + 7 - (config_.window_count * hop);
    const std::string padded = unit_.variables("padded", CType::real, count_ + 7);
    const std::string window = fmt::format("{} + i * {}, {}", padded, hop, length);
    std::string start = fmt::format("th_kurtoses({}, {}", window, config_.chunk_size);
    Operations each =
        Operations{.plain = 6, .loops = 3, .adds = 4, .products = 3, .quotients = 2.5} *
        (length / config_.chunk_size * config_.chunk_size);
    if (name == "PIR_FE") {
      start = fmt::format("th_pir({}, {}, {}, {}", own_fourier(), window, config_.chunk_size,
                          spacing());
      each += half_spectrum_work() * int64_t{2} + entropy_work() + dominance_work() +
              Operations{.plain = 16, .adds = 1, .comparisons = 5} * length;
    }
    if (name == "PIR_FE_Q15") {
      const int64_t size = config_.fft_size;
      const std::string tables = q15_record(size, unit_.variables("pairs", CType::int16, size));
      const std::string bins = unit_.variables("bins", CType::int16, size + 2);
      start = fmt::format("th_pir_q15({}, {}, {}, {}, {}", tables, guesses(), bins, window,
                          c_real(config_.sampling_rate));
      each = q15_transform_work(size) + q15_magnitude_work(size / 2) +
             Operations{.plain = 24, .products = 1, .comparisons = 2, .conversions = 1} * size +
             Operations{.plain = 12, .adds = 1, .comparisons = 4} * length +
             Operations{.plain = 30, .adds = 2, .quotients = 1, .conversions = 1} * int64_t{25};
    }
    code_ +=
        c_loop(count_,
               fmt::format("{}[4 + i] = x[i]{}", padded, name == "PIR_FE_Q15" ? " - 128" : "")) +
        c_loop(config_.window_count,
               fmt::format("{}, {} + i * {})", start, values_, outputs / config_.window_count));
    work_ += Operations{.plain = 5} * count_ + each * config_.window_count;
  }

  // False if it is no statistic.
  bool write_statistic(std::string_view name, int64_t outputs) {
    if (name == "ZCR_FE" || name == "SLOPE_FE") {
      const bool is_slope = name == "SLOPE_FE";
      call(Operations{.plain = 13, .adds = is_slope ? 3.0 : 0.0, .comparisons = 3} * count_,
           "th_{}(x, {}, {})", is_slope ? "slope_changes" : "zero_crossings", count_, values_);
    } else if (name == "ENT_FE" || name == "DOM_FE") {
      const std::string fourier = own_fourier();
      call(half_spectrum_work(), "th_half_spectrum({}, x, {}, 0)", fourier, count_);
      if (name == "ENT_FE") call(entropy_work(), "th_entropy({}, {})", fourier, values_);
      if (name == "DOM_FE")
        call(dominance_work(), "th_dominant_frequencies({}, {}, {})", fourier, spacing(), values_);
    } else if (name == "KURT_FE" || name.starts_with("PIR")) {
      write_windows(name, outputs);
    } else {
      return false;
    }
    rewind();
    return true;
  }

  void write_real_step(const FrameChain::Step& step) {
    const std::string_view name = step.name;
    make_real();
    if (spectrum_size_ > 0) {
      if (name == "ABS") write_spectrum(step.outputs);
    } else if (name == "WINDOWING") {
      write_window();
    } else if (name == "RAW_FE") {
      if (config_.dc_remove) {
        call(Operations{.plain = 3, .loops = 2, .adds = 3} * count_, "th_remove_mean(x, {}, {})",
             count_, values_);
        rewind();
      }
    } else if (name == "FFT_FE") {
      spectrum_size_ = count_;
    } else if (name == "NORMALIZE") {
      map(fmt::format("x[i] / {}", size_), {.quotients = 1});
    } else if (name == "ROUND_OFF") {
      map("TH_MATH(rint)(x[i])", {.plain = 18, .adds = 2});
    } else if (name == "ABS") {
      map("TH_MATH(fabs)(x[i])", {.plain = 1});
    } else if (name == "DC_REMOVE") {
      code_ += "  ++x;\n";
      is_rewound_ = false;
    } else if (name.starts_with("BIN")) {
      write_bins(name == "BIN_Q15", step.outputs);
    } else if (name == "LOG_DB") {
      write_logarithm();
    } else if (name != "FFT_POS_HALF" && !write_statistic(name, step.outputs)) {
      throw std::logic_error(fmt::format("{} has no C form", name));
    }
    count_ = step.outputs;
  }

  const InferenceSettings& config_;
  int64_t size_;
  FrameChain chain_;
  CUnit& unit_;
  SpectrumCosts prices_;
  std::string code_;
  Operations work_;
  std::string values_;
  std::string wholes_;
  bool is_rewound_ = false;
  std::vector<double> window_;
  int64_t spectrum_size_ = 0;  // from FFT_FE until ABS
  int64_t count_ = size_;
};

}  // namespace

std::string add_series_frames(const Exported& model, const Core& core, CUnit& unit) {
  const RawShape raw(model);
  const int64_t frames = model.fitted.channels * raw.frames;
  ChainWriter chain(model.config, core, raw.frame_size, unit);
  const std::string body = chain.write();
  unit.add_code(fmt::format(
      "void model_frame(const float frame[MODEL_FRAME_SIZE], int32_t channel, int32_t index,\n"
      "                 float input[MODEL_INPUT_SIZE]) {{\n"
      "  float* const y = input + (channel * MODEL_FRAMES + index) * {};\n{}}}\n",
      model.input_size() / frames, body));
  unit.spend(chain.work() * frames);
  return R"(  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {
    for (int32_t index = 0; index < MODEL_FRAMES; ++index)
      model_frame(raw + channel * MODEL_ROWS + index * MODEL_HOP, channel, index, input);
  }
)";
}

}  // namespace trainhost
