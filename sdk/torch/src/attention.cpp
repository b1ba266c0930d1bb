#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>

#include "call.hpp"

namespace trainhost::kit {
namespace {

// Each has as many dimensions as the others. The mask may be undefined.
struct Attended {
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor mask;
};

// The scores stay in fp32 under autocast, since fp16 cannot hold what a mask has for infinity.
at::Tensor attend_by_steps(const Call& call, const Attended& parts, double scale) {
  at::Tensor scores = parts.query.mul(scale).matmul(parts.key.transpose(-1, -2));
  scores = scores.to(c10::promoteTypes(scores.scalar_type(), at::kFloat));
  if (parts.mask.defined()) scores = scores.add(parts.mask);
  if (call.node.integer_or("causal", 0) != 0) {
    const auto places = [&](int64_t dim) {
      return at::arange(scores.size(dim), scores.options().dtype(at::kLong));
    };
    scores = scores.masked_fill(places(-2).unsqueeze(1).lt(places(-1)), -1e30);
  }
  const at::Tensor weights = scores.softmax(-1);
  const double dropout = call.node.real_or("dropout", 0);
  return (dropout > 0 ? drop(call, weights, dropout) : weights).matmul(parts.value);
}

// ATen's kernels draw masks of their own, and give a row that a mask hides wholly a wrong gradient.
// Some take the scale's root.
at::Tensor attend(const Call& call, const Attended& parts, double scale) {
  const bool drops = !call.mode.groups.empty() && call.node.real_or("dropout", 0) > 0;
  if (drops || parts.mask.defined() || scale <= 0) return attend_by_steps(call, parts, scale);
  const auto leading = [](const at::Tensor& x) { return x.sizes().slice(0, x.dim() - 2); };
  std::vector<int64_t> shape = at::infer_size(
      at::infer_size(leading(parts.query), leading(parts.key)), leading(parts.value));
  const auto by_head = [&](const at::Tensor& x) {  // [batch, head, position, feature]
    std::vector<int64_t> whole = shape;
    whole.insert(whole.end(), {x.size(-2), x.size(-1)});
    const at::Tensor heads = x.expand(whole).reshape({shape[0], -1, x.size(-2), x.size(-1)});
    // CUDA's kernels fail on rows that are not aligned, as a slice's may be. A layer's own are.
    return call.node.op == "attention" ? heads : heads.contiguous();
  };
  const at::Tensor mixed = at::scaled_dot_product_attention(
      by_head(parts.query), by_head(parts.key), by_head(parts.value), {}, /*dropout_p=*/0,
      call.node.integer_or("causal", 0) != 0, scale);
  shape.insert(shape.end(), {mixed.size(-2), mixed.size(-1)});
  return mixed.reshape(shape);
}

}  // namespace

// x is [batch, position, feature].
at::Tensor attention(const Call& call, const at::Tensor& x) {
  const std::vector<at::Tensor> parts =  // each [batch, head, position, feature]
      project(call, x, call.variable(0), call.variable(1))
          .view({x.size(0), x.size(1), 3, call.node.integer("num_heads"), -1})
          .permute({2, 0, 3, 1, 4})
          .unbind();
  const double scale = 1 / std::sqrt(static_cast<double>(parts[0].size(-1)));
  const at::Tensor mixed = attend(call, {parts[0], parts[1], parts[2], {}}, scale);
  return project(call, mixed.transpose(1, 2).reshape({-1, x.size(1), x.size(2)}), call.variable(2),
                 call.variable(3));
}

at::Tensor scaled_dot_product_attention(const Call& call, const at::Tensor& query) {
  const int64_t dimensions = 1 + std::ssize(call.program.output_of(call.node).shape);
  const auto part = [&](size_t position) {
    const at::Tensor x = call.input(position);
    return x.defined() ? with_dimensions(x, dimensions) : x;
  };
  return attend(call, {with_dimensions(query, dimensions), part(1), part(2), part(3)},
                call.node.real("scale"));
}

}  // namespace trainhost::kit
