// What the writers of features.c and stream.c share.
#pragma once

#include <string>
#include <vector>

#include "outputs/export/c_sources.hpp"

namespace trainhost {

// The start of a file that uses th_real.
std::string real_definitions();
// A statement of a function's body, for each i below the count.
std::string c_loop(int64_t count, const std::string& statement);

struct FourierPlan {
  int64_t size = 0;
  std::vector<double> window{};
  // Whether the values may have an offset under that window, for th_real_magnitudes to add back.
  bool has_leakage = false;
  int64_t least_work = 0;  // the waves that the work area must have room for
};

// The address of a th_fourier, whose bins go to the array `bins`.
std::string fourier_record(CUnit& unit, const FourierPlan& plan, const std::string& bins);
// What an array of its bins must hold.
int64_t bins_for(int64_t size);

// The prices of the parts of a spectrum, which depend on the file's variant.
class SpectrumCosts {
 public:
  SpectrumCosts(const Core& core, const CUnit& unit) : core_(core), unit_(unit) {}

  Operations transform(int64_t size, bool has_window) const;
  Operations powers(int64_t size, bool has_window) const;
  Operations roots(int64_t count) const;
  Operations logarithm() const;
  Operations copy(int64_t count) const;
  // Of th_weighted.
  Operations weighted(int64_t count) const;
  Operations band_power(int64_t count) const;
  Operations peak(int64_t count) const;
  bool is_fixed() const { return unit_.variant == CVariant::fixed_point; }

 private:
  bool has_lanes() const { return unit_.variant == CVariant::helium; }
  // Code on waves that has this many of each for one lane.
  Operations waves(double plain, double adds, double products) const;
  Operations butterfly(int64_t radix, bool is_twisted) const;

  const Core& core_;
  const CUnit& unit_;
};

// Adds model_frame, and spends the work of a whole sample's frames. Returns the body of
// model_features up to its normalisation, as the next does.
std::string add_series_frames(const Exported& model, const Core& core, CUnit& unit);
// For MFCCs it adds model_sound_frame and model_cepstra, which calls model_normalize.
std::string add_sound(const Exported& model, const Core& core, CUnit& unit);
// The declarations of those two, or nothing.
std::string sound_declarations(const Exported& model);
// The bytes of a model_spectrogram.
int64_t spectrogram_bytes(const Exported& model);
bool has_cepstra(const Exported& model);

// The C of a value that is divided by the config's `scale`.
std::string c_scaled(const FeatureSettings& config, const std::string& value);

// How a stream's rows come to the model's rate. All is 0 or empty where they have it already.
struct RateChange {
  double ratio = 1;
  int64_t reach = 0;  // of its filter, in recorded rows; 0 if it only drops rows
  // The C of the new row at the place `centre` of `count` recorded ones at `x`.
  std::string row(CUnit& unit, const std::string& x, const std::string& count,
                  const std::string& centre) const;
  Operations work() const;
};

RateChange rate_change(const Exported& model);
// Whether a whole series of any length is stretched to a sample.
bool stretches_series(const Exported& model);

}  // namespace trainhost
