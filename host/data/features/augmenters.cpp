#include "data/features/augmenters.hpp"

#include "data/features/augmenter_kinds.hpp"

namespace trainhost {
namespace {

// `position` is its place among the config's augmenters.
Augmenter read_augmenter(const AugmenterKind& kind, const AugmenterArguments& arguments,
                         uint64_t position) {
  const Setting& setting = arguments.setting;
  std::vector<std::string> known = kind.arguments;
  known.insert(known.end(), {"prob", "repeats", "seed"});
  setting.as_map(known);
  if (const Setting* repeats = setting.find("repeats"); repeats != nullptr && !repeats->is("1")) {
    repeats->reject("write data_processing_feature_extraction.augment_copies in its place");
  }
  const Setting* seed = setting.find("seed");
  const uint64_t salt = seed == nullptr || seed->is("None") ? 0 : seed->as_integer(0, 1LL << 32);
  Augmenter augment = [salt, change = kind.read(arguments),
                       chance = arguments.real("prob", kind.prob, {0, 1})](AugmentedCopy& copy,
                                                                           Random& random) {
    if (const double wanted = chance(random); random.uniform() >= wanted) return;
    change(copy, random.below(SIZE_MAX) + salt);
  };
  if (kind.held_samples == 0 || arguments.form.joined == 1) return augment;
  return [=, frames = kind.held_samples * arguments.form.joined](AugmentedCopy& copy, Random&) {
    const uint64_t stretch = copy.index / frames;
    Random shared(copy.run_seed, Random::Purpose::augmentation, (stretch << 8U) + position);
    augment(copy, shared);
  };
}

}  // namespace

Augmenter read_augmenters(const Setting& augmenters, const CopyForm& form) {
  AugmenterKinds kinds = tsaug_augmenters();
  kinds.merge(field_augmenters());
  std::vector<std::string> names;
  for (const auto& [name, kind] : kinds) names.push_back(name);
  std::vector<Augmenter> all;
  for (const Setting& setting : augmenters.as_map(names))
    all.push_back(read_augmenter(kinds.at(setting.key), {setting, form}, all.size()));
  return [all, is_clip = form.is_clip()](AugmentedCopy& copy, Random& random) {
    copy.powers = signal_powers(copy.frame, is_clip);
    for (const Augmenter& augment : all) augment(copy, random);
  };
}

}  // namespace trainhost
