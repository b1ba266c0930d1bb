// LSTM and GRU, unrolled into products and pointwise ops. The fused kernels of oneDNN and cuDNN are
// several times faster, but keep an opaque workspace, which Inductor cannot follow.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/program.hpp>

#include <span>

namespace trainhost::kit {

// x is [batch, channels, length]. `weights` are weight_ih, weight_hh, bias_ih and bias_hh for each
// layer and direction, in torch.nn's order.
at::Tensor run_recurrent(const sdk::Node& node, std::span<const at::Tensor> weights,
                         const at::Tensor& x, bool may_be_opaque);

}  // namespace trainhost::kit
