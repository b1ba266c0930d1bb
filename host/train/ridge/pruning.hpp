// Keeps the most useful of two draws of random kernels, dilation by dilation, so that no shape
// changes.
#pragma once

#include "model/network.hpp"
#include "train/ridge/products.hpp"

namespace trainhost {

struct RivalKernels {
  const Network& network;
  const DenseMatrix<float>& features;  // [sample][the layer's outputs]
};

// `weights` are those of a ridge regression on the kept features and then the rivals',
// standardized.
void keep_best_kernels(const sdk::Node& bank, const DenseMatrix<double>& weights,
                       const RivalKernels& rivals, Network& network, DenseMatrix<float>& features);

}  // namespace trainhost
