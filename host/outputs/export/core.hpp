// The cores that the C is written for, and what work costs on each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

enum class Kernels : uint8_t { portable, dsp, helium };

// How often code does each thing whose cost differs between cores.
struct Operations {
  double plain = 0;          // Thumb-2 instructions that a compiler writes
  double exact = 0;          // instructions that were counted for the core at hand
  double loops = 0;          // rounds of an innermost loop
  double divisions = 0;      // of whole numbers
  double long_products = 0;  // of 64 bits
  double adds = 0;           // this and the rest are of floats
  double products = 0;
  double multiply_adds = 0;
  double quotients = 0;
  double comparisons = 0;
  double conversions = 0;
  double roots = 0;
  double exponentials = 0;  // and the logarithms, sines and so on of <math.h>

  Operations& operator+=(const Operations& other);
  Operations operator+(const Operations& other) const { return Operations(*this) += other; }
  Operations operator*(double times) const;
  Operations operator*(int64_t times) const { return *this * static_cast<double>(times); }
};

struct Core {
  std::string_view name;
  Kernels kernels = Kernels::portable;
  std::string_view fpu;  // as GCC's -mfpu names it; empty for none
  double usual_hertz = 0;
  double cycles = 0;  // that an instruction of these kernels is taken to need
  Operations prices;  // in instructions
  int char_bytes = 1;

  bool is_arm() const { return name.starts_with("cortex"); }
  bool has_fpu() const { return !fpu.empty() || !is_arm(); }
  // Whether it has only the 16-bit instructions, with eight registers and no long product.
  bool is_small() const { return name == "cortex-m0plus"; }
  double instructions(const Operations& work) const;
};

// The choices of common.target_cpu.
std::vector<std::string> core_names();
const Core& core_named(std::string_view name);

// What the C is written for. A budget that the fastest code misses gives up some of its speed.
struct Build {
  Core core;
  // A layer that needs more than this takes the form that needs least.
  std::optional<int64_t> most_arena_bytes{};
  // The portable kernels are the smallest, and pad the weights least.
  bool saves_flash = false;

  Kernels kernels() const { return saves_flash ? Kernels::portable : core.kernels; }
};

}  // namespace trainhost
