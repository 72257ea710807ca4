#include "oracle/locate/locate.h"

#include <algorithm>
#include <numeric>

#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

template <typename Test>
std::optional<Hit> first_hit(Runner& runner, const Program& program, const Target& target,
                             const Test& test) {
  const Verdict verdict = judge(runner, program, target);
  const auto hit = std::ranges::find_if(verdict.hits, test);
  if (hit == verdict.hits.end()) return std::nullopt;
  return *hit;
}

// A call may leave its result in another layout, on which a later one then goes wrong.
std::optional<Hit> earlier_layout(Runner& runner, const Hit& minimised) {
  const std::vector<Call>& calls = minimised.program.calls;
  for (auto call = calls.begin(); call + 1 < calls.end(); ++call) {
    const bool writes = writes_in_place(*call);
    if (!writes && (is_plain(*call) || gives_a_view(minimised, *call))) continue;
    Program prefix = minimised.program;
    drop_backward(prefix);
    prefix.calls.assign(calls.begin(), call + 1);
    // An input that is written gets its own layout back, so only a further call shows the wrong
    // one.
    if (writes)
      prefix.calls.push_back({{"laid_out"}, "aten.mul.Tensor", {Arg::tensor(call->results[0]), 3}});
    prefix.outputs = {{prefix.calls.back().results[0]}};
    if (validate(prefix)) continue;
    auto found = first_hit(runner, tidied(prefix), minimised.target,
                           [](const Hit& hit) { return hit.cause.kind == Kind::stride; });
    if (found) return found;
  }
  return std::nullopt;
}

// A pipeline may hand a backward kernel its gradient in another layout than eager does. If the
// kernel's values depend on that, it is the kernel that is wrong.
std::optional<Hit> kernel_that_minds_layout(Runner& runner, const Hit& minimised) {
  const std::vector<Call>& calls = minimised.program.calls;
  for (auto call = calls.begin(); call != calls.end() && !minimised.eager.empty(); ++call) {
    const auto& result = minimised.eager[minimised.binding]
                             .at(Role::value)
                             .at(minimised.program.index_of(call->results[0]));
    if (!result || !result->requires_grad || is_plain(*call) || gives_a_view(minimised, *call)) {
      continue;
    }
    Ints reversed(result->geometry.sizes.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    for (const Ints& order : {Ints{}, channels_last_order(reversed.size()), reversed}) {
      Program prefix = minimised.program;
      prefix.calls.assign(calls.begin(), call + 1);
      prefix.outputs = {{call->results[0], normalised({.order = order})}};
      if (validate(prefix)) continue;
      auto found = first_hit(runner, tidied(prefix), Target::eager_checker(), [](const Hit& hit) {
        return hit.cause.kind == Kind::value && hit.phase == Phase::backward;
      });
      if (found) return found;
    }
  }
  return std::nullopt;
}

// A compiler traces and runs the backward of every output, also of one that gets no tangent.
std::optional<Hit> fault_in_unused_backward(Runner& runner, const Hit& minimised) {
  Program all = minimised.program;
  for (size_t i = 0; i < all.outputs.size() && !minimised.eager.empty(); ++i) {
    const auto& facts = minimised.eager[0].at(Role::output).at(i);
    if (facts && facts->requires_grad && !all.outputs[i].tangent) all.outputs[i].tangent.emplace();
  }
  if (all == minimised.program) return std::nullopt;
  return first_hit(
      runner, all, Target::layout_predictor(minimised.target.dynamic), [&](const Hit& hit) {
        return hit.phase == Phase::backward &&
               (hit.cause.kind == Kind::stride || hit.cause.signature == minimised.cause.signature);
      });
}

// Only a compiler takes a region or a subclass, so only without those can an earlier pipeline be
// asked. A bug that then stays may be an operator's own.
std::optional<Hit> without_constructs(Runner& runner, const Hit& minimised) {
  if (!construct_for_compilers(minimised.program)) return std::nullopt;
  Candidates candidates = drop_circumstances(minimised);
  std::ranges::move(unwrap_regions(minimised), std::back_inserter(candidates));
  // An argument may be a Python number that the program is called with.
  std::ranges::move(simplify_arguments(minimised), std::back_inserter(candidates));
  std::set<std::string> tried;
  const auto constructs_in = [](const Program& program) {
    Needs needs = circumstances_of(program);
    needs.erase(Need::special);
    return needs.size() + regions_of(program).size();
  };
  for (const Program& candidate : candidates) {
    if (validate(candidate)) continue;
    const Program program = tidied(candidate);
    if (constructs_in(program) >= constructs_in(minimised.program) ||
        !tried.insert(to_text(program)).second)
      continue;
    auto found = first_hit(runner, program, minimised.target, [&](const Hit& hit) {
      return hit.cause.op &&
             (hit.cause.kind == minimised.cause.kind || is_metadata(hit.cause.kind));
    });
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Hit> deeper_cause(Runner& runner, const Hit& hit) {
  const Pipeline& pipeline = *hit.target.pipeline;
  if (!pipeline.words.rule_stage.empty() && hit.cause.kind == Kind::value) {
    // The rule may be right, and eager's kernel wrong.
    return first_hit(runner, hit.program, Target::eager_checker(),
                     [&](const Hit& other) { return other.cause.op == hit.cause.op; });
  }
  if (hit.cause.op || pipeline.role.exposure != Exposure::results) return std::nullopt;
  if (auto plain = without_constructs(runner, hit)) return plain;
  if (!pipeline.kin.stands_for.empty()) {
    Program program = hit.program;
    program.options = of_pytorch(program.options);
    auto shared =
        first_hit(runner, program, Target::of(pipeline.kin.stands_for, hit.target.dynamic),
                  [&](const Hit& other) { return other.cause.kind == hit.cause.kind; });
    if (shared) return shared;
  }
  if (hit.cause.kind == Kind::value && hit.phase == Phase::backward) {
    if (auto kernel = kernel_that_minds_layout(runner, hit)) return kernel;
  }
  if (hit.cause.kind == Kind::error && pipeline.is_compiler()) {
    if (auto unused = fault_in_unused_backward(runner, hit)) return unused;
  }
  // One that picks its own layouts must get values right in any.
  const bool may_follow_layout = hit.cause.kind == Kind::error ||
                                 (!pipeline.promises.picks_layouts &&
                                  (hit.cause.kind == Kind::value || hit.cause.kind == Kind::alias));
  return may_follow_layout ? earlier_layout(runner, hit) : std::nullopt;
}

std::optional<Hit> shown_by_pytorch_alone(Runner& runner, const Hit& minimised,
                                          const Program& whole) {
  const Kind kind = minimised.cause.kind;
  // Any program may meet one of PyTorch's wrong layouts, so those would explain nothing.
  if (is_metadata(kind)) return std::nullopt;
  for (const std::string_view pipeline : minimised.target.pipeline->kin.second_opinions) {
    for (const Program* program : {&minimised.program, &whole}) {
      auto found = first_hit(runner, *program, Target::of(pipeline),
                             [&](const Hit& hit) { return hit.cause.kind == kind; });
      if (found) return found;
    }
  }
  return std::nullopt;
}

}  // namespace stridefuzz
