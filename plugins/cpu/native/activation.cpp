#include "native/activation.hpp"

#include <trainhost/dropout.h>

namespace trainhost::cpu {

Activation::Activation(Plan& plan, const sdk::Shape& shape, size_t depth, bool learns)
    : lanes_(plan.lanes),
      channels_(shape.at(0)),
      length_(sdk::element_count(shape) / channels_),
      learns_(learns),
      values_(plan.arena.reserve<float>(Use::activations, plan.max_blocks * elements() * lanes_)),
      gradient_(plan.activation_gradients[depth % 2]) {
  gradient_.fit(plan.max_blocks * elements() * lanes_);
}

bool Activation::absorb(Plan& plan, const sdk::Program& program, uint32_t node_index) {
  const sdk::Node& node = program.nodes[node_index];
  if (node.op == "batch_norm") {
    node.accept_only({"eps", "momentum"});
    const bool flattened = program.input_of(node).shape.at(0) != channels_;
    if (norm_ || relu_ || quantizer_ || dropout_ || flattened) return false;
    norm_.emplace(plan, node, channels_, length_);
    learns_ = true;
  } else if (node.op == "relu") {
    node.accept_only({});
    if (quantizer_) return false;
    relu_ = true;  // also after dropout, with which it commutes
  } else if (node.op == "fake_quantize") {
    node.accept_only({"bits", "signed", "momentum"});
    if (quantizer_ || dropout_) return false;
    quantizer_.emplace(plan, node);
  } else {
    node.accept_only({"p"});
    if (dropout_) return false;
    dropout_ = {program.seed, node_index, node.real("p")};
  }
  return true;
}

kernels::Rows Activation::raw(const Region& region) const {
  const Index element =
      (region.block * elements()) + (region.channels.first * length_) + region.positions.first;
  return {values_.data() + (element * lanes_), length_ * lanes_};
}

Activation::Access Activation::locate(const Pass& pass, const Region& region,
                                      Index scratch_stride) const {
  const Range inside = region.positions.clipped_to({0, length_});
  const Index first =
      (region.channels.first * length_) + std::clamp<Index>(inside.first, 0, length_ - 1);
  const Index offset = ((region.block * elements()) + first) * lanes_;
  Access access{
      .patch = {values_.data() + offset, gradient_.data() + offset, length_ * lanes_,
                region.channels.size(), inside.size(), pass.samples_in(region.block)},
      .margins = {inside.first - region.positions.first, region.positions.end - inside.end},
      .first_element = first};
  // Whole rows that need no coefficients of their own are one long row.
  if (!norm_ && inside.size() == length_ && region.positions.size() == length_ &&
      scratch_stride == access.patch.stride) {
    access.patch.count *= access.patch.channels;
    access.patch.channels = 1;
  }
  return access;
}

kernels::Tail Activation::tail(const Pass& pass, const Region& region, const Access& access,
                               TailParts& parts) const {
  kernels::Tail tail{.relu = relu_};
  if (norm_) tail.norm = norm_->coefficients(pass, region.channels.first);
  if (quantizer_) tail.grid = &(parts.grid = quantizer_->grid(pass));
  if (dropout_ && pass.step != nullptr) {
    parts.dropout = {
        .key = th_dropout_key(dropout_->seed, pass.step->settings.update, dropout_->node_index),
        .first_place = static_cast<uint32_t>(pass.batch->first_place + (region.block * lanes_)),
        .first_element = static_cast<uint32_t>(access.first_element),
        .threshold = th_dropout_threshold(dropout_->probability),
        .scale = static_cast<float>(1 / (1 - dropout_->probability))};
    tail.dropout = &parts.dropout;
  }
  return tail;
}

void Activation::written(const Pass& pass, const Region& region) const {
  if (norm_ && norm_->uses_batch_statistics(pass)) {
    norm_->add_moments(pass, locate(pass, region, 0).patch, region.channels.first);
  }
}

void Activation::read(const Pass& pass, const Region& region, kernels::Rows out,
                      float padding) const {
  Access access = locate(pass, region, out.stride);
  access.margins.fill = padding;
  TailParts parts;
  kernels::activate(access.patch, tail(pass, region, access, parts), access.margins, out);
}

void Activation::write_gradient(const Pass& pass, const Region& region, kernels::Rows in) const {
  const Access access = locate(pass, region, in.stride);
  in.data += access.margins.before * lanes_;
  TailParts parts;
  kernels::deactivate(access.patch, tail(pass, region, access, parts), in,
                      norm_ ? norm_->gradient_sums(pass, region.channels.first) : nullptr);
}

void Activation::read_gradient(const Pass& pass, const Region& region, kernels::Rows out) const {
  const Access access = locate(pass, region, out.stride);
  kernels::denormalize(access.patch,
                       norm_ ? norm_->coefficients(pass, region.channels.first) : nullptr,
                       access.margins, out);
}

}  // namespace trainhost::cpu
