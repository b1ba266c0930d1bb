// A depthwise convolution in integers, as a function that is written for its shape. Each channel is
// copied into a plane with its padding, so the outputs may take the input's place.
#include <algorithm>

#include "outputs/export/c_products.hpp"

namespace trainhost {
namespace {

// More weights than these do not stay in registers.
constexpr int64_t kMostHeldWeights = 9;
constexpr int64_t kOutputsAtOnce = 4;
constexpr int64_t kLongestUnrolledRow = 8;

class DepthwiseWriter {
 public:
  DepthwiseWriter(LayerWriter& out, const Rounding& rounding, const SlidingWindows& windows)
      : out_(out),
        rounding_(rounding),
        windows_(windows),
        down_(windows.down),
        across_(windows.across),
        product_(out, rounding, 1, 0) {}

  void write() {
    // Outputs are computed in fours, so a row's last ones read past the plane.
    const int64_t margin = (kOutputsAtOnce - 1) * across_.stride;
    const int64_t spare = ((padded(down_) * padded(across_)) + margin + 3) / 4 * 4;
    const std::string layer = product_.record(windows_.out_channels, spare);
    const std::string name = out_.unit.function("depthwise", function(spare));
    const std::string x = out_.as_stored();
    const std::string work = out_.work_area(spare + product_.unpacked_bytes());
    const bool is_in_place = out_.count() <= sdk::element_count(out_.in_shape()) &&
                             windows_.out_channels == windows_.channels;
    const std::string y = out_.product_output(rounding_, nullptr, is_in_place);
    out_.line("{}({}, {}, {}, {});", name, layer, x, work, y);
    out_.spend(Operations{.plain = 1} * spare + channel_work() * windows_.out_channels);
    product_.write_limit(y, out_.count());
  }

 private:
  static int64_t padded(const WindowAxis& axis) {
    return std::max(axis.size, axis.start_of(axis.outputs - 1) + axis.reach() + 1) + axis.padding;
  }
  bool holds_weights() const { return windows_.taps() <= kMostHeldWeights; }
  bool has_lanes() const {
    return out_.build.kernels() == Kernels::helium && product_.is_shifted();
  }
  int64_t offset_of(int64_t tap) const {
    return (tap / across_.kernel * down_.dilation * padded(across_)) +
           (tap % across_.kernel * across_.dilation);
  }
  int64_t unrolled_taps() const {
    return across_.kernel <= kLongestUnrolledRow ? across_.kernel : 4;
  }

  std::string function(int64_t plane_bytes) const {
    std::string start;
    for (int64_t tap = 0; holds_weights() && tap < windows_.taps(); ++tap)
      start += fmt::format("    const int32_t w{0} = w[{0}];\n", tap);
    if (product_.is_shifted()) start += "    const int32_t shift = layer->shifts[out];\n";
    std::string row = holds_weights() ? single_outputs() : four_outputs();
    if (has_lanes()) row = fmt::format("#ifdef TH_HELIUM\n{}#else\n{}#endif\n", lanes(), row);
    return fmt::format(
        R"((const th_product* layer, const th_byte* x, th_byte* plane, void* output) {{
  {type}* y = ({type}*)output;
  for (int32_t i = 0; i < {plane_bytes}; ++i) plane[i] = {zero};
  for (int32_t out = 0; out < {outputs}; ++out) {{
    th_copy_plane({height}, {width}, {pitch}, x + out / {copies} * {size}, plane + {corner});
    const int_least8_t* const w = {weights};
    const int32_t bias = layer->bias[out];
{start}    for (int32_t top = 0; top < {end}; top += {down}, y += {out_width}) {{
      const th_byte* at = plane + top;
{row}    }}
  }}
}}
)",
        fmt::arg("type", rounding_.quantizer == nullptr ? "float" : "th_byte"),
        fmt::arg("plane_bytes", plane_bytes), fmt::arg("zero", zero_of(*out_.grid_of())),
        fmt::arg("outputs", windows_.out_channels), fmt::arg("height", down_.size),
        fmt::arg("width", across_.size), fmt::arg("pitch", padded(across_)),
        fmt::arg("copies", windows_.out_channels / windows_.channels),
        fmt::arg("size", down_.size * across_.size),
        fmt::arg("corner", (down_.padding * padded(across_)) + across_.padding),
        fmt::arg("weights", product_.is_narrow()
                                ? "layer->unpack(layer, out, plane)"
                                : fmt::format("layer->weights + out * {}", product_.pitch())),
        fmt::arg("start", start), fmt::arg("end", down_.outputs * down_.stride * padded(across_)),
        fmt::arg("down", down_.stride * padded(across_)), fmt::arg("out_width", across_.outputs),
        fmt::arg("row", row));
  }

  std::string stored(const std::string& sum, const std::string& index) const {
    return product_.is_shifted()
               ? fmt::format("th_narrow({0}, shift), y[{1}] = (th_byte){0};", sum, index)
               : fmt::format("layer->put(layer, out, {}, y, {});", sum, index);
  }

  std::string row_loop(int64_t at_once, const std::string& body) const {
    return fmt::format("      for (int32_t i = 0; i < {}; i += {}, at += {}) {{\n{}      }}\n",
                       across_.outputs, at_once, at_once * across_.stride, body);
  }

  // The taps of a kernel that stays in memory. `add` gives a statement for one of them, from its
  // weight and its place after `from`.
  std::string tap_loops(const auto& add) const {
    const auto run_of = [&](int64_t count, const char* indent) {
      std::string code;
      for (int64_t tap = 0; tap < count; ++tap)
        code += indent + add(fmt::format("k[{}]", tap), tap * across_.dilation) + "\n";
      return code;
    };
    const int64_t unrolled = unrolled_taps();
    return fmt::format(
        "        for (int32_t line = 0; line < {}; ++line) {{\n"
        "          const int_least8_t *k = w + line * {}, *const end = k + {};\n"
        "          const th_byte* from = at + line * {};\n"
        "          for (; k != end; k += {}, from += {}) {{\n{}          }}\n{}        }}\n",
        down_.kernel, across_.kernel, across_.kernel / unrolled * unrolled,
        down_.dilation * padded(across_), unrolled, unrolled * across_.dilation,
        run_of(unrolled, "            "), run_of(across_.kernel % unrolled, "          "));
  }

  std::string single_outputs() const {
    std::string body = "        int32_t sum = bias;\n";
    for (int64_t tap = 0; tap < windows_.taps(); ++tap)
      body += fmt::format("        sum += w{} * at[{}];\n", tap, offset_of(tap));
    return row_loop(1, body + "        " + stored("sum", "i") + "\n");
  }

  std::string four_outputs() const {
    std::string body = "        int32_t s0 = bias, s1 = bias, s2 = bias, s3 = bias;\n";
    body += tap_loops([&](const std::string& weight, int64_t place) {
      std::string code;
      for (int64_t i = 0; i < kOutputsAtOnce; ++i)
        code += fmt::format("{}s{} += (int32_t){} * from[{}];", i == 0 ? "" : " ", i, weight,
                            place + (i * across_.stride));
      return code;
    });
    for (int64_t i = 0; i < kOutputsAtOnce; ++i) {
      body += fmt::format("        if (i + {} < {}) {}\n", i, across_.outputs,
                          stored(fmt::format("s{}", i), fmt::format("i + {}", i)));
    }
    return row_loop(kOutputsAtOnce, body);
  }

  std::string lanes() const {
    const auto add = [&](const std::string& weight, int64_t place, const char* from = "from") {
      const std::string inputs =
          across_.stride == 1
              ? fmt::format("vldrbq_u32({} + {})", from, place)
              : fmt::format("vldrbq_gather_offset_u32({} + {}, apart)", from, place);
      return fmt::format("sums = vmlaq_n_s32(sums, vreinterpretq_s32_u32({}), {});", inputs,
                         weight);
    };
    std::string body = "        int32x4_t sums = vdupq_n_s32(bias);\n";
    if (across_.stride > 1)
      body += fmt::format("        const uint32x4_t apart = {{0, {}, {}, {}}};\n", across_.stride,
                          2 * across_.stride, 3 * across_.stride);
    for (int64_t tap = 0; holds_weights() && tap < windows_.taps(); ++tap)
      body += "        " + add(fmt::format("w{}", tap), offset_of(tap), "at") + "\n";
    if (!holds_weights()) body += tap_loops(add);
    const std::string count =
        across_.outputs % kOutputsAtOnce == 0 ? "4" : fmt::format("{} - i", across_.outputs);
    return row_loop(kOutputsAtOnce,
                    body + fmt::format("        th_store_lanes(sums, shift, {}, y + i);\n", count));
  }

  Operations channel_work() const {
    const bool has_words = out_.build.kernels() != Kernels::portable && across_.size >= 4;
    const Operations copy =
        Operations{.plain = 5} *
        (down_.size * (has_words ? ((across_.size + 3) / 4) + 1 : across_.size + 1));
    const int64_t fours = (across_.outputs + kOutputsAtOnce - 1) / kOutputsAtOnce;
    const int64_t taps = windows_.taps();
    const Operations narrowing =
        product_.is_shifted() ? Operations{.plain = 7} : product_.putting();
    Operations row =
        (Operations{.plain = 2.3} * taps + Operations{.plain = 4} + narrowing) * across_.outputs;
    if (has_lanes()) {
      row = (Operations{.plain = holds_weights() ? 3.0 : 4.2} * taps + Operations{.plain = 15}) *
            fours;
    } else if (!holds_weights()) {
      const bool shares_inputs = across_.stride == across_.dilation;
      row = (Operations{.plain = shares_inputs ? 8.0 : 10.0} * taps +
             Operations{.plain = 8} * down_.kernel) *
                fours +
            narrowing * across_.outputs;
    }
    return copy + product_.unpacking() + Operations{.plain = 45} +
           (row + Operations{.plain = 5}) * down_.outputs;
  }

  LayerWriter& out_;
  Rounding rounding_;
  SlidingWindows windows_;
  WindowAxis down_;
  WindowAxis across_;
  PackedProduct product_;
};

}  // namespace

void write_depthwise(LayerWriter& out, const Rounding& rounding, const SlidingWindows& windows) {
  DepthwiseWriter(out, rounding, windows).write();
}

}  // namespace trainhost
