#include "native/activation.hpp"

#include <trainhost/dropout.h>

namespace trainhost::cpu {

Activation::Activation(Plan& plan, const sdk::Shape& shape, Index stage, bool learns,
                       Buffer<float> gradient)
    : lanes_(plan.lanes),
      channels_(shape.at(0)),
      length_(sdk::element_count(shape) / channels_),
      stage_(stage),
      learns_(learns),
      values_(plan.arena.reserve<float>(Use::activations, plan.max_blocks * elements() * lanes_)),
      gradient_(gradient) {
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
  const Index element = (region.block * elements()) + (region.channels.first * length_) +
                        (region.lines.first * region.width) + region.positions.first;
  return {values_.data() + (element * lanes_), length_ * lanes_, region.width * lanes_};
}

Activation::Access Activation::locate(const Pass& pass, const Region& region,
                                      kernels::Rows scratch) const {
  const Index width = region.width > 0 ? region.width : length_;
  const Range positions = region.positions.clipped_to({0, width});
  const Range lines = region.lines.clipped_to({0, width == length_ ? 1 : length_ / width});
  const Index first = (region.channels.first * length_) +
                      std::clamp<Index>((lines.first * width) + positions.first, 0, length_ - 1);
  const Index offset = ((region.block * elements()) + first) * lanes_;
  kernels::Patch patch{values_.data() + offset, gradient_.data() + offset,
                       length_ * lanes_,        region.channels.size(),
                       width * lanes_,          lines.size(),
                       positions.size(),        pass.samples_in(region.block)};
  kernels::Margins margins{positions.first - region.positions.first,
                           region.positions.end - positions.end, lines.first - region.lines.first,
                           region.lines.end - lines.end};
  // Whole lines are one long line, and so are whole channels without coefficients of their own.
  if (positions.size() == width && region.positions.size() == width &&
      (region.lines.size() == 1 || scratch.line == patch.line)) {
    patch.count *= std::exchange(patch.lines, 1);
    margins = {margins.above * width, margins.below * width};
    if (!norm_ && patch.count == length_ && margins.before + margins.after == 0 &&
        scratch.stride == patch.stride)
      patch.count *= std::exchange(patch.channels, 1);
  }
  if (region.blocks > 1) {
    patch.lines = region.blocks;
    patch.line = elements() * lanes_;
  }
  return {patch, margins, first};
}

// A short block has its own mask, and with dropout so has each.
template <class Body>
void Activation::for_runs(const Pass& pass, Region region, kernels::Rows scratch,
                          const Body& body) const {
  for (Index left = region.blocks; left > 0; left -= region.blocks) {
    const bool ends_short = (region.block + left) * lanes_ > pass.batch->samples;
    region.blocks = dropout_ || left == 1 ? 1 : left - (ends_short ? 1 : 0);
    body(locate(pass, region, scratch), region, scratch);
    region.block += region.blocks;
    scratch.data += region.blocks * scratch.line;
  }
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
  if (!norm_ || !norm_->uses_batch_statistics(pass)) return;
  for_runs(pass, region, raw(region),
           [&](const Access& access, const Region& /*run*/, const kernels::Rows& /*raw*/) {
             norm_->add_moments(pass, access.patch, region.channels.first);
           });
}

void Activation::read(const Pass& pass, const Region& region, kernels::Rows out,
                      float padding) const {
  for_runs(pass, region, out, [&](Access access, const Region& run, const kernels::Rows& to) {
    access.margins.fill = padding;
    TailParts parts;
    kernels::activate(access.patch, tail(pass, run, access, parts), access.margins, to);
  });
}

void Activation::write_gradient(const Pass& pass, const Region& region, kernels::Rows in,
                                bool accumulate) const {
  for_runs(pass, region, in, [&](const Access& access, const Region& run, kernels::Rows from) {
    from.data += (access.margins.above * from.line) + (access.margins.before * lanes_);
    TailParts parts;
    kernels::deactivate(access.patch, tail(pass, run, access, parts), from, accumulate,
                        norm_ ? norm_->gradient_sums(pass, region.channels.first) : nullptr);
  });
}

void Activation::read_gradient(const Pass& pass, const Region& region, kernels::Rows out) const {
  for_runs(
      pass, region, out, [&](const Access& access, const Region& /*run*/, const kernels::Rows& to) {
        kernels::denormalize(access.patch,
                             norm_ ? norm_->coefficients(pass, region.channels.first) : nullptr,
                             access.margins, to);
      });
}

void Activation::prefetch(const Pass& pass, const Region& region, bool with_gradient,
                          kernels::Lookahead& ahead) const {
  Region inside = region;
  inside.positions = region.positions.clipped_to({0, region.width});
  inside.lines = region.lines.clipped_to({0, length_ / region.width});
  const kernels::Patch patch = locate(pass, inside, raw(inside)).patch;
  if (patch.lines != 1) return;  // part of a wide image
  const Index floats = patch.count * lanes_;
  ahead.add({patch.values, floats, patch.stride, patch.channels});
  if (with_gradient) ahead.add({patch.gradient, floats, patch.stride, patch.channels});
}

}  // namespace trainhost::cpu
