// Copies, and formulas. A formula is computed a chunk of elements at a time, with a register of
// that size for each term, so only its result reaches memory. The backward pass computes again the
// terms that its slopes read.
#include <algorithm>

#include "native/kernels/moves.hpp"
#include "native/stages/broadcasts.hpp"
#include "native/stages/row_stage.hpp"

namespace trainhost::cpu {
namespace {

class Copy final : public RowStage {
 public:
  Copy(const Plan& plan, const Wiring& wiring) : RowStage(plan, wiring, wiring.out.elements()) {}

 private:
  void compute(const Pass& pass, const Slab& slab, float* out) const override {
    in_.read(pass, input_of(slab), {out});
  }

  void reverse(const Pass& pass, const Slab& slab, float* gradient) const override {
    write_gradient(pass, slab, gradient);
  }
};

class Elementwise final : public Stage {
 public:
  Elementwise(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring), inputs_(wiring.inputs), broadcasts_(plan) {
    size_t excerpts = 0;
    for (const Formula::Term& given : wiring.formula.terms) {
      Term& term = terms_.emplace_back(given);
      if (term.kind == Kind::input) term.learns = inputs_[term.input].learns;
      if (!term.broadcast_to.empty()) {
        broadcasts_.add(inputs_[term.input], inputs_[term.input].shape, term.broadcast_to);
        term.excerpt = excerpts++;
      }
      for (int k = 0; k < term.operand_count(); ++k) term.learns = term.learns || passes(term, k);
    }
    plan_backward(wiring.formula.reached());
    constexpr Index kRegisterFloats = 6144;  // all together, within the L1 cache
    chunk_ = std::max<Index>(kRegisterFloats / (2 * std::ssize(terms_) * plan.lanes), 32);
    register_ = plan.row_stride(chunk_);
    scratch_.work.fit(2 * std::ssize(terms_) * register_);
    broadcasts_.cut(out_.elements(), 2);
  }

  bool reads_output() const override { return kernels::slope_reads_result(terms_.back().function); }

  void forward(const Pass& pass) const override {
    for_chunks(pass, false, [&](const Span& span, const Excerpt* excerpts, Values& values) {
      float* out = out_.raw(span).data;
      for (size_t i = 0; i < terms_.size(); ++i)
        evaluate(pass, span, excerpts, i, i + 1 == terms_.size() ? out : room(pass, i), values);
      kernels::clear_spare_lanes(pass.samples_in(span.block), span.count, out);
      out_.written(pass, span);
    });
  }

  void backward(const Pass& pass) const override {
    const size_t last = terms_.size() - 1;
    for_chunks(pass, true, [&](const Span& span, const Excerpt* excerpts, Values& values) {
      for (size_t i = 0; i < last; ++i) {
        if (terms_[i].is_read_back) evaluate(pass, span, excerpts, i, room(pass, i), values);
      }
      values[last] = out_.raw(span).data;
      std::array<float*, kMostTerms> gradients;
      std::fill_n(gradients.begin(), last, nullptr);
      gradients[last] = out_.gradient(pass, span, room(pass, terms_.size() + last));
      for (size_t i = last + 1; i-- > 0;) {
        if (terms_[i].learns) reverse(pass, span, i, values, gradients.data());
      }
      // In the inputs' order, in which the first use of a value writes and the others add.
      for (size_t i = 0; i < last; ++i) {
        if (terms_[i].kind == Kind::input && terms_[i].learns)
          hand_back(pass, span, excerpts, terms_[i], gradients[i]);
      }
    });
  }

 private:
  using Kind = Formula::Term::Kind;
  using Values = std::array<const float*, kMostTerms>;

  struct Term : Formula::Term {
    explicit Term(const Formula::Term& given) : Formula::Term(given) {}

    size_t excerpt = 0;
    bool learns = false;
    bool is_read_back = false;  // the backward pass needs its value
    int gradient_parts = 0;     // how many uses add to its gradient
  };

  bool passes(const Term& term, int operand) const {
    return kernels::passes_gradient(term.function, operand) &&
           terms_[term.operands[operand]].learns;
  }

  void plan_backward(const std::vector<bool>& reached) {
    for (size_t i = terms_.size(); i-- > 0;) {
      Term& term = terms_[i];
      term.learns = term.learns && reached[i];
      if (term.learns && i + 1 < terms_.size() && term.kind == Kind::function &&
          kernels::slope_reads_result(term.function))
        term.is_read_back = true;
      for (int k = 0; k < term.operand_count(); ++k) {
        if (term.is_read_back) terms_[term.operands[k]].is_read_back = true;
        if (!term.learns || !passes(term, k)) continue;
        ++terms_[term.operands[k]].gradient_parts;
        for (int other = 0; other < term.operand_count(); ++other) {
          if (kernels::slope_reads(term.function, k, other))
            terms_[term.operands[other]].is_read_back = true;
        }
      }
    }
  }

  // The values' registers come first, and then their gradients'.
  float* room(const Pass& pass, size_t index) const {
    return scratch_.work.data(pass.thread) + (index * register_);
  }

  template <class Body>
  void for_chunks(const Pass& pass, bool is_backward, const Body& body) const {
    Values values{};
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (terms_[i].kind != Kind::number) continue;
      kernels::spread(&terms_[i].parameter, std::min(chunk_, out_.elements()), 0, room(pass, i));
      values[i] = room(pass, i);
    }
    broadcasts_.for_tiles(pass, is_backward, [&](Index block, Range tile, const Excerpt* excerpts) {
      for (Index first = tile.first; first < tile.end; first += chunk_)
        body(Span{block, first, std::min(chunk_, tile.end - first)}, excerpts, values);
    });
  }

  static kernels::Application application(const Term& term, const Span& span,
                                          const Values& values) {
    return {term.function,
            span.count,
            {values[term.operands[0]], values[term.operands[1]], values[term.operands[2]]},
            term.parameter};
  }

  void evaluate(const Pass& pass, const Span& span, const Excerpt* excerpts, size_t index,
                float* out, Values& values) const {
    const Term& term = terms_[index];
    values[index] = out;
    if (term.kind == Kind::function) {
      kernels::apply(application(term, span, values), out);
    } else if (!term.broadcast_to.empty()) {
      const Excerpt& excerpt = excerpts[term.excerpt];
      kernels::expand(*excerpt.view, span.first - excerpt.origin, span.count, excerpt.values, out);
    } else if (term.kind == Kind::input) {
      values[index] = inputs_[term.input].values(pass, span, out);
    }
  }

  void reverse(const Pass& pass, const Span& span, size_t index, const Values& values,
               float** gradients) const {
    const Term& term = terms_[index];
    for (int k = 0; k < term.operand_count(); ++k) {
      if (!passes(term, k)) continue;
      const Term& operand = terms_[term.operands[k]];
      float*& gradient = gradients[term.operands[k]];
      const bool is_sum = term.function == kernels::Function::plus ||
                          (term.function == kernels::Function::minus && k == 0);
      if (is_sum && operand.gradient_parts == 1) {
        gradient = gradients[index];
        continue;
      }
      const bool accumulate = gradient != nullptr;
      if (!accumulate) gradient = room(pass, terms_.size() + term.operands[k]);
      if (!accumulate && operand.kind == Kind::input && operand.broadcast_to.empty() &&
          inputs_[operand.input].needs_gradient(pass))
        gradient = inputs_[operand.input].gradient_room(span, gradient);
      kernels::apply_slope(application(term, span, values),
                           {k, values[index], gradients[index], gradient, accumulate});
    }
  }

  void hand_back(const Pass& pass, const Span& span, const Excerpt* excerpts, const Term& term,
                 float* gradient) const {
    if (!inputs_[term.input].needs_gradient(pass)) return;
    kernels::clear_spare_lanes(pass.samples_in(span.block), span.count, gradient);
    if (term.broadcast_to.empty())
      return inputs_[term.input].write_gradient(pass, span, {gradient});
    const Excerpt& excerpt = excerpts[term.excerpt];
    kernels::fold(kernels::Fold::add, *excerpt.view, span.first - excerpt.origin, span.count,
                  gradient, excerpt.gradient);
  }

  std::vector<Operand> inputs_;
  std::vector<Term> terms_;
  Broadcasts broadcasts_;
  Index chunk_;     // elements
  Index register_;  // floats
};

}  // namespace

std::unique_ptr<Stage> make_copy(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Copy>(plan, wiring);
}

std::unique_ptr<Stage> make_elementwise(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Elementwise>(plan, wiring);
}

}  // namespace trainhost::cpu
