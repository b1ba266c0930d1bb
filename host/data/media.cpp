// Images and sound clips, each of which becomes one sample as it is read.
#include <algorithm>

#include "base/failure.hpp"
#include "base/parallel.hpp"
#include "base/text_file.hpp"
#include "data/feature_cache.hpp"
#include "data/features/audio.hpp"
#include "data/features/image_chain.hpp"
#include "data/features/image_tones.hpp"
#include "data/reading.hpp"
#include "formats/archive.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Samples of one shape are kept as its three sizes, and then all their values.
constexpr int64_t kSizes = 3;

// Decoded side by side.
constexpr size_t kSamplesAtOnce = 256;

Store<float> start_samples(int64_t channels, int64_t height, int64_t width, size_t count) {
  Store<float> samples;
  samples.reserve(kSizes + (count * channels * height * width));
  for (const int64_t size : {channels, height, width}) samples.push_back(static_cast<float>(size));
  return samples;
}

// Calls take(index, make(index)) in order, with few results in memory at once.
void in_groups(size_t count, const DataSettings& config, const auto& make, const auto& take) {
  for (size_t first = 0; first < count; first += kSamplesAtOnce) {
    std::vector<decltype(make(0))> results(std::min(kSamplesAtOnce, count - first));
    parallel_for(results.size(), config.num_threads,
                 [&](size_t i) { results[i] = make(first + i); });
    for (size_t i = 0; i < results.size(); ++i) take(first + i, results[i]);
  }
}

// `before(index, sample)` is called ahead of each one's addition, and gives its row.
void add_samples(const Store<float>& samples, CorpusBuilder& builder, const auto& before) {
  const sdk::Shape shape(samples.begin(), samples.begin() + kSizes);
  const int64_t size = sdk::element_count(shape);
  Store<float>& values = builder.corpus().values;
  values.reserve(values.size() + samples.size() - kSizes);
  int64_t index = 0;
  for (const float* start = samples.begin() + kSizes; start != samples.end(); start += size) {
    Series sample;
    sample.channels = shape[0];
    sample.length = shape[1] * shape[2];
    sample.values.append({start, start + size});
    const int64_t row = before(index++, sample);
    builder.add_sample(std::move(sample), row, shape);
  }
}

void add_cached(std::span<const DataFile> files, const DataSettings& config, CorpusBuilder& builder,
                const std::function<Store<float>()>& compute) {
  const auto content = [&] {
    std::vector<std::string> digests(files.size());
    parallel_for(files.size(), config.num_threads,
                 [&](size_t i) { digests[i] = Digest().add(read_bytes(files[i].path)).hex(); });
    Digest all;
    all.add(config.reading);
    for (const std::string& digest : digests) all.add(digest);
    return all;
  };
  add_samples(cached_features(config, content, compute), builder, [&](int64_t index, Series&) {
    builder.start_file(files[index]);
    return -1;
  });
}

// The planes of image_of(0) to image_of(count - 1). `name_of(index)` is for messages.
Store<float> planes_of(size_t count, const DataSettings& config, const auto& image_of,
                       const auto& name_of) {
  int width = 0;
  int height = 0;
  std::vector<int> depths;
  std::vector<int> peaks;
  Store<uint16_t> pixels;
  in_groups(count, config, image_of, [&](size_t index, const Image& image) {
    if (index == 0) std::tie(width, height) = std::tie(image.width, image.height);
    if (image.width != width || image.height != height) {
      reject("{}: is {} by {} pixels, but {} is {} by {}; add RESIZE or RESIZE_PAD to {}",
             name_of(index), image.width, image.height, name_of(0), width, height,
             feature_key("feat_ext_transform"));
    }
    depths.push_back(image.channels);
    peaks.push_back(image.peak);
    pixels.append(image.pixels);
  });
  const int channels = std::ranges::max(depths);
  Store<float> samples = start_samples(channels, height, width, count);
  const uint16_t* next = pixels.data();
  for (size_t index = 0; index < count; ++index) {
    const int depth = depths[index];
    const double level = 255.0 / peaks[index];
    const uint16_t* const start = std::exchange(next, next + (ptrdiff_t{width} * height * depth));
    const Image image = with_channels({width, height, depth, {start, next}}, channels);
    for (int channel = 0; channel < channels; ++channel) {
      for (size_t i = channel; i < image.pixels.size(); i += channels)
        samples.push_back(static_cast<float>(level * image.pixels[i]));
    }
  }
  return samples;
}

std::string read_unpacked(const fs::path& file) {
  if (!is_archive(file)) return read_bytes(file);
  ArchiveReader reader(file);
  return reader.next() ? reader.read() : "";
}

}  // namespace

void read_images(std::span<const DataFile> files, const DataSettings& config,
                 CorpusBuilder& builder) {
  builder.corpus().has_pixels = true;
  add_cached(files, config, builder, [&] {
    const auto decoded = [&](size_t i) {
      return decode_image(read_bytes(files[i].path), files[i].name, !config.infers());
    };
    const Image first = decoded(0);
    return planes_of(
        files.size(), config, [&](size_t i) { return transformed(decoded(i), config, first); },
        [&](size_t i) { return files[i].name; });
  });
  builder.corpus().has_deep_pixels = std::ranges::any_of(builder.corpus().values, [](float level) {
    return level != static_cast<float>(static_cast<int>(level));
  });
}

void read_idx(const DataFile& file, const DataSettings& config, CorpusBuilder& builder) {
  std::string name = file.path.filename().string();
  for (const auto& [from, to] : {std::pair{"images", "labels"}, {"idx3", "idx1"}}) {
    if (const size_t at = name.rfind(from); at != std::string::npos)
      name.replace(at, std::string_view(from).size(), to);
  }
  const fs::path partner = file.path.parent_path() / name;
  if (!config.predicts && !fs::exists(partner))
    reject("{}: its labels must be beside it, as {}", file.name, name);
  const std::string bytes = read_unpacked(file.path);
  const IdxImages all = parse_idx_images(bytes, file.name);
  const std::vector<uint8_t> labels =
      config.predicts ? std::vector<uint8_t>(all.count)
                      : parse_idx_labels(read_unpacked(partner), partner.string());
  if (all.count != labels.size()) {
    reject("{}: has {} images, and {} has {} labels; copy both again", file.name, all.count, name,
           labels.size());
  }
  const Image first = all[0];
  Corpus& corpus = builder.corpus();
  corpus.has_pixels = true;
  corpus.values.reserve(corpus.values.size() +
                        (all.count * transformed(first, config, first).pixels.size()));
  // Images are decoded in groups, so that there is never a second copy of them all.
  constexpr size_t kImagesAtOnce = 1024;
  for (size_t start = 0; start < all.count; start += kImagesAtOnce) {
    const auto image_of = [&](size_t i) { return transformed(all[start + i], config, first); };
    const size_t count = std::min(kImagesAtOnce, all.count - start);
    add_samples(planes_of(count, config, image_of, [&](size_t) { return file.name; }), builder,
                [&](int64_t index, Series& sample) {
                  if (!config.predicts) sample.labels = {std::to_string(labels[start + index])};
                  return static_cast<int64_t>(start) + index;
                });
  }
}

void read_clips(std::span<const DataFile> files, const DataSettings& config,
                CorpusBuilder& builder) {
  const AudioFeatures features(config);
  builder.corpus().has_clips = true;
  add_cached(files, config, builder, [&] {
    const auto clip_of = [&](size_t i) {
      return features(features.read(files[i].path, files[i].name));
    };
    const sdk::Shape& shape = features.shape();
    size_t size = 0;
    Store<float> samples;
    in_groups(files.size(), config, clip_of, [&](size_t i, const std::vector<float>& clip) {
      if (i == 0) {
        size = clip.size();
        samples = start_samples(std::ssize(clip) / sdk::element_count(shape), shape[0], shape[1],
                                files.size());
      }
      if (clip.size() != size) {
        reject("{}: has other channels than {}; set {}: true", files[i].name, files[0].name,
               feature_key("mono"));
      }
      samples.append(clip);
    });
    return samples;
  });
}

}  // namespace trainhost
