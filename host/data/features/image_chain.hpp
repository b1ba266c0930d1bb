// The config's image transforms.
#pragma once

#include "base/random.hpp"
#include "config/settings.hpp"
#include "formats/image.hpp"

namespace trainhost {

// Whether the config names any, or any augmentation of images.
bool has_image_transforms(const FeatureSettings& config);

// Applies the transforms in the config's order. `first` gives the size that the config leaves open.
Image transformed(Image image, const FeatureSettings& config, const Image& first);

// A random flip, rotation or change of colour, as augmentation_transform lists them.
Image augmented(Image image, const FeatureSettings& config, Random& random);

}  // namespace trainhost
