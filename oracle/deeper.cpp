#include "oracle/deeper.h"

#include <algorithm>

#include "oracle/reductions/reductions.h"
#include "program/traits.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

template <typename Test>
std::optional<Specimen> first_hit(Runner& runner, const Program& program, const Target& target,
                                  const Test& test) {
  const Verdict verdict = judge(runner, program, target);
  const auto hit = std::ranges::find_if(verdict.hits, test);
  if (hit == verdict.hits.end()) return std::nullopt;
  return Specimen{program, *hit, verdict.eager};
}

// A write may leave its tensor in another layout, on which a later call then goes wrong.
std::optional<Specimen> layout_after_write(Runner& runner, const Specimen& minimised) {
  const std::vector<Call>& calls = minimised.program.calls;
  for (auto call = calls.begin(); call + 1 < calls.end(); ++call) {
    if (!writes_in_place(*call) || is_plain(*call)) continue;
    Program prefix = minimised.program;
    drop_backward(prefix);
    prefix.calls.assign(calls.begin(), call + 1);
    prefix.calls.push_back({{"laid_out"}, "aten.mul.Tensor", {Arg::tensor(call->results[0]), 3}});
    prefix.outputs = {{"laid_out"}};
    if (validate(prefix)) continue;
    auto found = first_hit(runner, tidied(prefix), minimised.hit.target,
                           [](const Hit& hit) { return hit.cause.kind == Kind::stride; });
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Specimen> deeper_cause(Runner& runner, const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  const Pipeline& pipeline = *hit.target.pipeline;
  if (hit.target.is("decomp") && hit.cause.kind == Kind::value) {
    // The decomposition may be right, and eager's kernel wrong.
    return first_hit(runner, minimised.program, Target::of("relayout"),
                     [&](const Hit& other) { return other.cause.op == hit.cause.op; });
  }
  const bool may_follow_layout = hit.cause.kind == Kind::value || hit.cause.kind == Kind::error ||
                                 hit.cause.kind == Kind::alias;
  if (hit.cause.op.empty() && pipeline.exposure == Exposure::results && !pipeline.picks_layouts &&
      may_follow_layout) {
    return layout_after_write(runner, minimised);
  }
  return std::nullopt;
}

std::optional<Specimen> shown_by_pytorch_alone(Runner& runner, const Specimen& minimised,
                                               const Program& whole) {
  const Kind kind = minimised.hit.cause.kind;
  // Any program may meet one of PyTorch's wrong layouts, so those would explain nothing.
  if (is_metadata(kind)) return std::nullopt;
  for (const char* pipeline : {"relayout", "decomp", "aot_eager"}) {
    for (const Program* program : {&minimised.program, &whole}) {
      auto found = first_hit(runner, *program, Target::of(pipeline),
                             [&](const Hit& hit) { return hit.cause.kind == kind; });
      if (found) return found;
    }
  }
  return std::nullopt;
}

}  // namespace stridefuzz
