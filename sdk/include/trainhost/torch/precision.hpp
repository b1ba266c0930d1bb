// The precision policy, as functions of plain facts.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <string>
#include <vector>

namespace trainhost::kit {

struct PrecisionFacts {
  std::vector<std::string> native;    // that the hardware has units for, besides fp32
  std::vector<std::string> emulated;  // that LibTorch runs anyway, slowly; used only by name
};

// Unasked, it is fp32; `mixed` is bf16 or fp16. What the device or the model cannot use
// degrades, with the reason: fp8, then bf16, then fp16, then fp32.
sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request,
                                      const PrecisionFacts& facts, const sdk::Program& program);

// Scaled matmul needs both sides of a weight to be multiples of 16.
bool suits_fp8(std::span<const int64_t> weight_shape);

// Whether each node computes in fp32 whatever autocast would do. Arithmetic does, since it may be
// part of a norm or a mask, and so does all that a gather's positions are computed from.
std::vector<bool> fp32_nodes(const sdk::Program& program);

// What each node computes in under autocast, whose rules differ between CPUs and GPUs.
std::vector<std::string> layer_precisions(const sdk::Program& program, const std::string& precision,
                                          bool on_gpu);

}  // namespace trainhost::kit
