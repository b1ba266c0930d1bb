#include "outputs/export/c_products.hpp"

#include <algorithm>

namespace trainhost {
namespace {

constexpr int64_t kTileWidth = 4;

int64_t rounded_up(int64_t count, int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// What the rows of weights are padded to, for a tile of this many places.
int64_t row_multiple(Kernels kernels, int64_t width) {
  return kernels == Kernels::helium || (kernels == Kernels::dsp && width == 1) ? 16 : 4;
}

// The bytes that the kernels make of each input of a tile.
int64_t widening(Kernels kernels) {
  return kernels == Kernels::dsp ? 2 : 1;
}

// Of th_column and of th_dot_levels for each row, with their outputs.
Operations single_work(const Build& build, const PackedProduct& product, int64_t rows) {
  const int64_t chunks = (product.depth() + 15) / 16;
  Operations column{.plain = 10};
  Operations row = Operations{.plain = 22} + product.unpacking() + product.putting();
  if (build.kernels() == Kernels::portable) {
    row += Operations{.exact = build.core.is_small() ? 6.2 : 3.8} * product.depth();
  } else if (build.kernels() == Kernels::dsp) {
    column += Operations{.plain = 32} * chunks;
    row += Operations{.exact = 21} * chunks;
  } else {
    column += Operations{.plain = 6} * chunks;
    row += Operations{.exact = 4} * chunks;
  }
  return column + row * rows;
}

// Of th_arrange, and of th_multiply for each row up to its sums.
Operations tile_work(const Build& build, int64_t depth, int64_t rows) {
  if (build.kernels() == Kernels::dsp)
    return Operations{.exact = 4} * (depth + 2) +
           (Operations{.exact = 3.5} * depth + Operations{.exact = 9}) * rows;
  if (build.kernels() == Kernels::helium) {
    const int64_t chunks = (depth + 15) / 16;
    return Operations{.exact = 13} * (chunks + 1) +
           (Operations{.exact = 10} * chunks + Operations{.exact = 9}) * rows;
  }
  return (Operations{.exact = build.core.is_small() ? 16.2 : 9.8} * depth +
          Operations{.plain = 18}) *
         rows;
}

void write_dense(LayerWriter& out, const Rounding& rounding) {
  const Kernels kernels = out.build.kernels();
  const PackedProduct product(out, rounding, row_multiple(kernels, 1), centre_of(kernels));
  const int64_t spare = kernels == Kernels::portable ? 0 : widening(kernels) * product.pitch();
  const std::string layer = product.record(out.count(), spare);
  out.add_margins(0, product.pitch() - sdk::element_count(out.in_shape()));
  const std::string x = out.as_stored();
  const std::string work = out.work_area(spare + product.unpacked_bytes());
  const std::string y = out.product_output(rounding);
  out.line("th_dense_levels({}, {}, {}, {});", layer, x, work, y);
  out.spend(single_work(out.build, product, out.count()));
  product.write_limit(y, out.count());
}

// One direction of a convolution's windows, and of the max pool's over those.
struct PooledAxis {
  WindowAxis own;
  WindowAxis pool;

  int64_t first() const { return own.start_of(0); }
  int64_t last() const { return own.start_of(own.outputs - 1); }
  int64_t inner() const { return std::min(last(), own.size - 1 - own.reach()); }
  int64_t step() const { return pool.stride * own.stride; }
  bool is_inner(int64_t output) const {
    const int64_t start = own.start_of(pool.start_of(output) + (pool.kernel / 2));
    return start >= 0 && start <= inner();
  }
  // A th_axis.
  std::string fields() const {
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}}", own.size, pool.outputs,
                       own.kernel, own.dilation, first(), last(), inner(),
                       own.start_of(pool.start_of(0)), step(), pool.kernel, own.stride);
  }
};

class ConvolutionWriter {
 public:
  // With `is_transposed`, the outputs of one place lie side by side.
  ConvolutionWriter(LayerWriter& out, const Rounding& rounding, const SlidingWindows& windows,
                    bool is_transposed)
      : out_(out),
        rounding_(rounding),
        windows_(windows),
        is_transposed_(is_transposed),
        down_{windows.down, {.outputs = windows.down.outputs}},
        across_{windows.across, {.outputs = windows.across.outputs}} {
    const int64_t tile_bytes = kTileWidth * widening(kernels_) * channels() * windows.taps();
    const bool is_short = out.is_short_of_ram(tile_bytes);
    if (is_short || windows.places() == 1) width_ = 1;
    if (!is_transposed && rounding.quantizer != nullptr) fuse_pool(is_short);
  }

  void write() {
    const PackedProduct product(out_, rounding_, row_multiple(kernels_, width_),
                                centre_of(kernels_));
    const int64_t collected = width_ * product.pitch();
    const int64_t spare = collected * widening(kernels_);
    const int64_t outputs = windows_.out_channels / windows_.groups;
    const bool is_direct = places() % kTileWidth == 0 && !is_transposed_ && pool_ == nullptr;
    const bool needs_results = width_ > 1 && product.is_shifted() && !is_direct;
    const std::string layer = product.record(outputs, spare);
    const std::string geometry = record(product, spare - collected);
    const std::string x = out_.as_stored();
    const std::string work =
        out_.work_area(spare + (needs_results ? kTileWidth * outputs : product.unpacked_bytes()));
    // A tile's inputs are all read before its outputs are written.
    const bool is_in_place = is_pointwise() && !is_transposed_ && pool_ == nullptr;
    const std::string y = out_.product_output(rounding_, pool_, is_in_place);
    out_.line("th_convolve_levels({}, {}, {}, {}, {});", geometry, layer, x, work, y);
    out_.spend((collecting(product.depth()) + emitting(product, outputs)) *
               (windows_.groups * down_.pool.kernel * across_.pool.kernel));
    product.write_limit(y, windows_.out_channels * places());
  }

 private:
  int64_t channels() const { return windows_.channels / windows_.groups; }
  int64_t places() const { return down_.pool.outputs * across_.pool.outputs; }
  bool is_pointwise() const {
    return windows_.groups == 1 && windows_.taps() == 1 &&
           std::ranges::all_of(std::array{down_.own, across_.own}, [](const WindowAxis& axis) {
             return axis.stride == 1 && axis.padding == 0 && axis.outputs == axis.size;
           });
  }

  // A pool whose windows overlap computes some outputs twice, so it is fused only to save memory.
  void fuse_pool(bool is_short) {
    const sdk::Node* next = out_.user_of(rounding_.quantizer->outputs[0]);
    if (next != nullptr && next->op == (out_.node().op == "conv1d" ? "max_pool1d" : "max_pool2d")) {
      const SlidingWindows pool = windows_of(out_.network.program, *next);
      if (is_short ||
          (pool.down.kernel <= pool.down.stride && pool.across.kernel <= pool.across.stride)) {
        pool_ = next;
        down_.pool = pool.down;
        across_.pool = pool.across;
        return;
      }
    }
    if (!is_pointwise()) return;
    // As one long row, it has no edges.
    across_ = {{.size = places(), .outputs = places()}, {.outputs = places()}};
    down_ = {};
  }

  std::string record(const PackedProduct& product, int64_t stage) {
    const WindowAxis& down = down_.own;
    const WindowAxis& across = across_.own;
    std::vector<int64_t> offsets(product.depth());
    for (int64_t i = 0; i < channels() * windows_.taps(); ++i) {
      const int64_t tap = i % windows_.taps();
      const int64_t row = (i / windows_.taps() * down.size) + (tap / across.kernel * down.dilation);
      offsets[i] = (row * across.size) + (tap % across.kernel * across.dilation);
    }
    // The places that a last tile lacks are read too.
    const int64_t last_row = down_.last() + down.reach();
    const int64_t end = (last_row * across.size) + across_.last() + across.reach() + kTileWidth;
    out_.add_margins(-((down_.first() * across.size) + across_.first()),
                     end - (down.size * across.size));
    const char* emit = product.is_shifted() ? "th_emit_shifted" : "th_emit_sums";
    return out_.unit.record(
        "th_convolution",
        {down_.fields(), across_.fields(), out_.unit.constants("offsets", CType::offset, offsets),
         width_ == 1 ? "th_emit_single" : emit,
         fmt::format("{}, {}, {}, {}, {}, {}, {}", width_, stage, channels(), windows_.groups,
                     zero_of(*out_.grid_of()), is_transposed_ ? windows_.out_channels : 1,
                     is_transposed_ ? 1 : places())});
  }

  // Of th_sweep without its products. It follows the same tiles.
  Operations collecting(int64_t depth) const {
    const int64_t row = across_.pool.outputs;
    const bool has_words = kernels_ != Kernels::portable && width_ > 1;
    const bool rows_join = across_.step() * row == down_.step() * across_.own.size;
    Operations work;
    for (int64_t first = 0; first < places(); first += width_) {
      const int64_t count = std::min(width_, places() - first);
      int64_t edges = 0;
      for (int64_t place = first; place < first + count; ++place)
        edges += down_.is_inner(place / row) && across_.is_inner(place % row) ? 0 : 1;
      const bool is_in_row = (first % row) + count <= row;
      const bool is_run = has_words && across_.step() == 1 && (is_in_row || rows_join);
      const double each = has_words ? 10.5 : 12;
      work += Operations{.plain = is_run ? 3.8 : each} * (width_ == 1 ? depth / 2 : depth);
      work += Operations{.plain = 60} + Operations{.plain = 7} * (edges * (windows_.taps() + 6));
      if (edges > 0 || !is_in_row || count < kTileWidth)
        work += Operations{.plain = 42} * (count + 1);
    }
    const int64_t padded = (windows_.places() * windows_.taps()) -
                           (windows_.down.taps_within() * windows_.across.taps_within());
    const double share = static_cast<double>(places()) / static_cast<double>(windows_.places());
    return work + Operations{.plain = 4 * share} * (padded * (channels() + 1));
  }

  Operations emitting(const PackedProduct& product, int64_t rows) const {
    if (width_ == 1)
      return (single_work(out_.build, product, rows) + Operations{.plain = 18} * (rows + 2)) *
             places();
    const int64_t tiles = rounded_up(places(), kTileWidth) / kTileWidth;
    Operations work =
        (tile_work(out_.build, product.depth(), rows) + Operations{.plain = 70}) * tiles;
    if (!product.is_shifted()) {
      return work + (product.unpacking() + Operations{.plain = 36}) * (tiles * rows) +
             (product.putting() + Operations{.plain = 22}) * (places() * rows);
    }
    const double narrowing = kernels_ == Kernels::helium ? 13 : 28;
    work += Operations{.plain = out_.build.core.is_small() ? 40 : narrowing} * (tiles * rows);
    const int64_t copied = is_transposed_ || pool_ != nullptr ? places() : places() % kTileWidth;
    return work + Operations{.plain = pool_ == nullptr ? 5.0 : 8.0} * (copied * (rows + 2));
  }

  LayerWriter& out_;
  Rounding rounding_;
  SlidingWindows windows_;
  bool is_transposed_;
  PooledAxis down_;
  PooledAxis across_;
  Kernels kernels_ = out_.build.kernels();
  int64_t width_ = kTileWidth;
  const sdk::Node* pool_ = nullptr;
};

}  // namespace

void write_quantized_product(LayerWriter& out, const Rounding& rounding) {
  if (out.node().op != "linear") {
    const SlidingWindows windows = out.windows();
    if (windows.groups > 1 && windows.groups == windows.channels)
      return write_depthwise(out, rounding, windows);
    return ConvolutionWriter(out, rounding, windows, false).write();
  }
  const int64_t inputs = out.in_shape().back();
  const int64_t rows = out.count() / out.out_shape().back();
  if (rows == 1) return write_dense(out, rounding);
  // Each row is a window.
  const SlidingWindows windows{.out_channels = out.out_shape().back(),
                               .across = {rows * inputs, rows, inputs, inputs}};
  ConvolutionWriter(out, rounding, windows, true).write();
}

}  // namespace trainhost
