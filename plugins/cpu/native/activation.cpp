#include "native/activation.hpp"

namespace trainhost::cpu {
namespace {

// In vectors. A core fetches past the end of its last block, and would take the start of the next
// from another core. That matters only where each has few.
Index gap_between(Index blocks, Index threads) {
  return threads > 1 && blocks > 1 && blocks <= 4 * threads ? 129 : 0;
}

}  // namespace

Activation::Activation(Plan& plan, const sdk::Shape& shape, Index blocks, Index stage, bool learns,
                       Buffer<float> values, Buffer<float> gradient)
    : lanes_(plan.lanes),
      channels_(shape.at(0)),
      length_(sdk::element_count(shape) / channels_),
      block_floats_((elements() + gap_between(blocks, plan.threads)) * lanes_),
      stage_(stage),
      learns_(learns),
      values_(values),
      gradient_(gradient.is_reserved() ? gradient : values_) {
  values_.fit(blocks * block_floats_);
  gradient_.fit(blocks * block_floats_);
}

void Activation::extend_tail(Plan& plan, const sdk::Program& program, size_t node_index) {
  const sdk::Node& node = program.nodes[node_index];
  if (node.op == "batch_norm") norm_.emplace(plan, node, channels_, length_);
  if (node.op == "relu") relu_ = true;
  if (node.op == "fake_quantize") quantizer_.emplace(plan, node);
  if (node.op == "dropout") dropout_.emplace(program, node_index, node.real("p"));
}

void Activation::borrow_tail(const Activation& lender) {
  stage_ = lender.stage_;
  if (lender.norm_) norm_.emplace(*lender.norm_);
  if (lender.quantizer_) quantizer_.emplace(*lender.quantizer_);
  relu_ = lender.relu_;
  borrows_norm_ = norm_.has_value();
  borrows_quantizer_ = quantizer_.has_value();
}

Activation Activation::with_channels(Index channels) const {
  Activation view = *this;
  view.channels_ = channels;
  view.length_ = elements() / channels;
  return view;
}

kernels::Rows Activation::raw(const Region& region) const {
  const Index element = (region.channels.first * length_) + (region.lines.first * region.width) +
                        region.positions.first;
  return {values_.data() + offset({region.block, element}), length_ * lanes_,
          region.width * lanes_};
}

Activation::Access Activation::locate(const Pass& pass, const Region& region,
                                      kernels::Rows scratch) const {
  const Index width = region.width > 0 ? region.width : length_;
  const Range positions = region.positions.clipped_to({0, width});
  const Range lines = region.lines.clipped_to({0, width == length_ ? 1 : length_ / width});
  const Index first = (region.channels.first * length_) +
                      std::clamp<Index>((lines.first * width) + positions.first, 0, length_ - 1);
  const Index start = offset({region.block, first});
  kernels::Patch patch{values_.data() + start, gradient_.data() + start,
                       length_ * lanes_,       region.channels.size(),
                       width * lanes_,         lines.size(),
                       positions.size(),       pass.samples_in(region.block)};
  kernels::Margins margins{positions.first - region.positions.first,
                           region.positions.end - positions.end, lines.first - region.lines.first,
                           region.lines.end - lines.end};
  // Whole lines are one long line, and so are whole channels without coefficients of their own.
  if (positions.size() == width && region.positions.size() == width &&
      (region.lines.size() == 1 || scratch.line == patch.line)) {
    patch.count *= std::exchange(patch.lines, 1);
    margins = {margins.above * width, margins.below * width};
    if (!norm_ && !pooled_ && patch.count == length_ && margins.before + margins.after == 0 &&
        scratch.stride == patch.stride)
      patch.count *= std::exchange(patch.channels, 1);
  }
  if (region.blocks > 1) {
    patch.lines = region.blocks;
    patch.line = block_floats_;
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

// With a batch norm, a row that crosses channels is the end of one, whole ones and a start.
template <class Body>
void Activation::for_runs(const Pass& pass, const Span& span, kernels::Rows scratch,
                          const Body& body) const {
  const auto visit = [&](const Span& run, const kernels::Rows& to) {
    const kernels::Patch patch{.values = values_.data() + offset(run),
                               .gradient = gradient_.data() + offset(run),
                               .stride = run.stride * lanes_,
                               .channels = run.rows,
                               .count = run.count,
                               .samples = pass.samples_in(run.block)};
    body(Access{patch, {}, run.first}, Region{run.block, {norm_ ? run.first / length_ : 0}, {}},
         to);
  };
  if (!norm_ || (span.stride == length_ && (span.first % length_) + span.count <= length_))
    return visit(span, scratch);
  for (Index row = 0; row < span.rows; ++row) {
    for (Index done = 0; done < span.count;) {
      const Index first = span.first + (row * span.stride) + done;
      const Index count = std::min(span.count - done, length_ - (first % length_));
      const Index channels = count == length_ ? (span.count - done) / length_ : 1;
      visit({span.block, first, count, channels, length_},
            packed(scratch.data + (row * scratch.stride) + (done * lanes_)));
      done += channels * count;
    }
  }
}

kernels::Tail Activation::tail(const Pass& pass, const Region& region, const Access& access,
                               TailParts& parts) const {
  if (drops_in_place(pass)) return {};
  kernels::Tail tail{.relu = relu_};
  if (norm_) tail.norm = norm_->coefficients(region.channels.first);
  if (quantizer_) tail.grid = &(parts.grid = quantizer_->grid(pass));
  if (dropout_ && pass.step != nullptr)
    tail.dropout = &(parts.dropout = dropout_->from(pass, region.block, access.first_element));
  return tail;
}

template <class Part>
void Activation::written(const Pass& pass, const Part& part) const {
  if (!drops_in_place(pass) && (norm() == nullptr || !norm()->uses_batch_statistics(pass))) return;
  for_runs(pass, part, raw(part),
           [&](const Access& access, const Region& run, const kernels::Rows& /*raw*/) {
             if (norm_) return norm_->add_moments(pass, access.patch, run.channels.first);
             kernels::drop_in_place(access.patch, relu_,
                                    dropout_->from(pass, run.block, access.first_element));
           });
}

template <class Part>
void Activation::read(const Pass& pass, const Part& part, kernels::Rows out, float padding) const {
  for_runs(pass, part, out, [&](Access access, const Region& run, const kernels::Rows& to) {
    access.margins.fill = padding;
    TailParts parts;
    kernels::activate(access.patch, tail(pass, run, access, parts), access.margins, to);
  });
}

template <class Part>
void Activation::write_gradient(const Pass& pass, const Part& part, kernels::Rows in,
                                bool accumulate) const {
  for_runs(pass, part, in, [&](const Access& access, const Region& run, kernels::Rows from) {
    if (from.data == access.patch.gradient) return;  // it was computed in its place
    from.data += (access.margins.above * from.line) + (access.margins.before * lanes_);
    if (drops_in_place(pass))
      return kernels::deactivate_dropped(access.patch, dropout_->scale(), from, accumulate);
    TailParts parts;
    kernels::deactivate(access.patch, tail(pass, run, access, parts), from, accumulate,
                        norm_ ? norm_->gradient_sums(pass, run.channels.first) : nullptr);
  });
}

template <class Part>
void Activation::read_gradient(const Pass& pass, const Part& part, kernels::Rows out) const {
  for_runs(pass, part, out, [&](const Access& access, const Region& run, const kernels::Rows& to) {
    if (pooled_) return read_pooled_gradient(pass, access, run, to);
    kernels::denormalize(access.patch, norm_ ? norm_->coefficients(run.channels.first) : nullptr,
                         access.margins, to);
  });
}

void Activation::read_pooled_gradient(const Pass& pass, const Access& access, const Region& run,
                                      kernels::Rows out) const {
  TailParts parts;
  const kernels::Tail own = tail(pass, run, access, parts);
  const kernels::Contest& contest = pooled_->contest;
  const Index channel = ((run.block * channels_) + run.channels.first) * lanes_;
  if (contest.windows == 0)
    return kernels::denormalize_means(access.patch, own, pooled_->gradient.data() + channel,
                                      access.margins, out);
  kernels::denormalize_maxima(access.patch, own.norm, contest, access.first_element % length_,
                              pooled_->gradient.data() + (run.block * pooled_->block_floats) +
                                  (run.channels.first * contest.windows * lanes_),
                              pooled_->winners.data() + (channel * contest.windows), access.margins,
                              out);
}

template void Activation::written(const Pass&, const Region&) const;
template void Activation::written(const Pass&, const Span&) const;
template void Activation::read(const Pass&, const Region&, kernels::Rows, float) const;
template void Activation::read(const Pass&, const Span&, kernels::Rows, float) const;
template void Activation::write_gradient(const Pass&, const Region&, kernels::Rows, bool) const;
template void Activation::write_gradient(const Pass&, const Span&, kernels::Rows, bool) const;
template void Activation::read_gradient(const Pass&, const Region&, kernels::Rows) const;
template void Activation::read_gradient(const Pass&, const Span&, kernels::Rows) const;

float* Activation::stored_values(const Pass& pass, Range blocks) const {
  const bool is_final = !has_tail() || is_rectified_ || drops_in_place(pass);
  if (!is_final || pass.samples_in(blocks.end - 1) < lanes_) return nullptr;
  return values_.data() + offset({blocks.first});
}

float* Activation::stored_gradient(Range blocks) const {
  return norm_ ? nullptr : gradient_.data() + offset({blocks.first});
}

const float* Activation::values(const Pass& pass, const Span& span, float* scratch) const {
  if (stored_values(pass, {span.block, span.block + 1}) != nullptr) return raw(span).data;
  read(pass, span, {scratch});
  return scratch;
}

float* Activation::gradient(const Pass& pass, const Span& span, float* scratch) const {
  if (!norm_) return gradient_.data() + offset(span);
  read_gradient(pass, span, {scratch});
  return scratch;
}

float* Activation::gradient_room(const Span& span, float* scratch) const {
  return has_tail() ? scratch : gradient_.data() + offset(span);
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
  if (with_gradient && !pooled_) ahead.add({patch.gradient, floats, patch.stride, patch.channels});
}

}  // namespace trainhost::cpu
