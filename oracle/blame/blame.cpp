#include "oracle/blame/judge.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "oracle/blame/steps.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

bool is_visible_to_caller(const Mismatch& mismatch, const Program& program) {
  if (!mismatch.site) return true;
  if (mismatch.site->role == Role::gradient) return mismatch.site->index < program.inputs.size();
  return mismatch.site->role != Role::value;
}

std::optional<Mismatch> evidence_for(const Cause& cause, Phase phase, const FailedRun& seen) {
  for (const Mismatch& mismatch : seen.mismatches) {
    if (mismatch.kind == cause.kind && mismatch.phase == phase &&
        mismatch.signature == cause.signature && is_visible_to_caller(mismatch, seen.program)) {
      return mismatch;
    }
  }
  return std::nullopt;
}

Hit make_hit(Cause cause, Phase phase, std::optional<size_t> call, const FailedRun& seen) {
  auto evidence = evidence_for(cause, phase, seen);
  return {std::move(cause), seen.target, phase, seen.binding, call, std::move(evidence)};
}

// The calls whose results are not known to be right.
Suspects suspects_in(const FailedRun& seen) {
  Suspects suspects{seen.binding};
  std::set<size_t> wrong;
  for (const Mismatch& mismatch : seen.mismatches) {
    if (mismatch.site && mismatch.site->role == Role::value) wrong.insert(mismatch.site->index);
    suspects.backward = suspects.backward || !mismatch.site || mismatch.phase == Phase::backward;
  }
  suspects.backward = suspects.backward && seen.program.has_backward();
  const size_t reached = seen.run.traced.at(Role::value).size();
  size_t end = seen.program.inputs.size();
  for (size_t index = 0; index < seen.program.calls.size(); ++index) {
    const Call& call = seen.program.calls[index];
    const size_t begin = std::exchange(end, end + call.results.size());
    if (end > reached || wrong.lower_bound(begin) != wrong.lower_bound(end) || may_write(call) ||
        is_custom(call)) {
      suspects.calls.push_back(index);
    }
  }
  return suspects;
}

std::vector<Hit> blame_steps(Runner& runner, const FailedRun& seen, const Suspects& suspects) {
  std::vector<Hit> hits;
  for (const Run& run : runner.run_steps(seen.program, seen.target, suspects).runs) {
    const auto [mismatches, uses] = compare(run, seen.target);
    for (const Exempted& use : uses)
      seen.exempted.push_back({use.why, use.kind, run.step->op + ": " + use.message});
    if (mismatches.empty()) continue;
    const Cause cause = cause_of_step(runner, run, mismatches[0], seen.target);
    hits.push_back(make_hit(cause, run.step->phase, run.step->call, seen));
    hits.back().direct_call = direct_call(run);
    if (const Call* call = run.step->call ? &seen.program.calls.at(*run.step->call) : nullptr) {
      if (auto& direct = hits.back().direct_call) direct->calls[0].provenance = call->provenance;
      hits.back().is_at_inner_result =
          call->op != run.step->op && differs_only_past(call->results.size(), mismatches);
    }
    hits.back().rule = rule_of(*run.step, seen.target);
    hits.back().operands = run.eager.at(Role::value);
    hits.back().operands.resize(run.eager.at(Role::input).size());
  }
  return hits;
}

std::vector<Hit> blame_steps(Runner& runner, const FailedRun& seen) {
  const Suspects suspects = suspects_in(seen);
  std::vector<Hit> hits = blame_steps(runner, seen, suspects);
  const auto is_wrong_gradient = [](const Mismatch& x) {
    return x.phase == Phase::backward && !is_metadata(x.kind);
  };
  if (!hits.empty() || std::ranges::none_of(seen.mismatches, is_wrong_gradient)) return hits;
  // A call with the right result may still have saved something wrong for its backward.
  Suspects others{seen.binding};
  for (size_t index = 0; index < seen.program.calls.size(); ++index) {
    if (std::ranges::count(suspects.calls, index) == 0) others.calls.push_back(index);
  }
  return blame_steps(runner, seen, others);
}

template <typename Test>
bool uses_any(const Call& call, const Test& test) {
  return std::ranges::any_of(call.operands(), test);
}

// Calls that diverge on matching operands although none of their steps does. That happens where a
// composite operator takes another path when traced, or on a stride of a size-1 dimension.
void blame_calls(const FailedRun& seen, std::vector<Hit>& hits) {
  const std::vector<std::string> names = seen.program.value_names();
  std::map<std::string, const Mismatch*> wrong;
  for (const Mismatch& mismatch : seen.mismatches) {
    if (mismatch.site && mismatch.site->role == Role::value) {
      wrong[names[mismatch.site->index]] = &mismatch;
    }
  }
  std::set<std::string> odd_strides;
  const auto& traced = seen.run.traced.at(Role::value);
  for (size_t i = 0; i < traced.size(); ++i) {
    const auto& eager = seen.run.eager.at(Role::value)[i];
    if (eager && traced[i] && eager->geometry != traced[i]->geometry) odd_strides.insert(names[i]);
  }
  for (size_t index = 0; index < seen.program.calls.size(); ++index) {
    const Call& call = seen.program.calls[index];
    const auto raised = std::ranges::find(seen.mismatches, std::optional(index), &Mismatch::call);
    const Mismatch* mismatch = raised == seen.mismatches.end() ? nullptr : &*raised;
    for (const std::string& result : call.results) {
      if (mismatch == nullptr && wrong.contains(result)) mismatch = wrong.at(result);
    }
    if (mismatch == nullptr || std::ranges::count(hits, std::optional(index), &Hit::call) > 0 ||
        uses_any(call, [&](const std::string& name) { return wrong.contains(name); })) {
      continue;
    }
    const bool chained = uses_any(call, [&](const auto& x) { return odd_strides.contains(x); });
    Cause cause{.op = call.op, .kind = mismatch->kind, .signature = mismatch->signature};
    if (chained) cause.context = AfterSizeOneStride{};
    hits.push_back(make_hit(cause, Phase::forward, index, seen));
  }
}

// The values that depend on a call which is to blame for something.
std::set<std::string> tainted_by(const std::vector<Hit>& hits, const Program& program) {
  std::set<std::string> tainted;
  for (const Call& call : program.calls) {
    // A verdict has one hit for a cause, however many calls show it.
    const auto is_of_its_op = [&](const Hit& hit) {
      return hit.call && program.calls.at(*hit.call).op == call.op;
    };
    if (std::ranges::any_of(hits, is_of_its_op) ||
        uses_any(call, [&](const std::string& name) { return tainted.contains(name); })) {
      tainted.insert(call.results.begin(), call.results.end());
    }
  }
  return tainted;
}

const Mismatch* first_unexplained(const FailedRun& seen, const std::vector<Hit>& hits) {
  const std::set<std::string> tainted = tainted_by(hits, seen.program);
  const bool are_placed =
      std::ranges::all_of(hits, [](const Hit& hit) { return hit.cause.op.has_value(); });
  for (const Mismatch& mismatch : seen.mismatches) {
    // A write carries a bug to whatever shares its storage, upstream too.
    const bool at_output = are_placed && mismatch.site && mismatch.site->role == Role::output &&
                           std::ranges::none_of(seen.program.calls, writes_in_place);
    const bool explained = at_output
                               ? tainted.contains(seen.program.outputs[mismatch.site->index].name)
                               : !hits.empty();
    if (!explained && is_visible_to_caller(mismatch, seen.program)) return &mismatch;
  }
  return nullptr;
}

Hit whole_program_hit(const Mismatch& mismatch, const FailedRun& seen) {
  const Cause cause{std::nullopt, mismatch.kind,
                    WholePipeline{seen.target.pipeline, mismatch.phase}, mismatch.signature};
  return {cause, seen.target, mismatch.phase, seen.binding, std::nullopt, mismatch};
}

// Where no step or call is to blame, an error still counts.
std::vector<Hit> or_unexplained(std::vector<Hit> hits, const FailedRun& seen) {
  if (!hits.empty()) return hits;
  for (const Mismatch& mismatch : seen.mismatches) {
    if (!mismatch.site) return {whole_program_hit(mismatch, seen)};
    // Autograd picks other formulas for tensor subclasses, and under a dispatch mode.
    const bool is_of_formula = is_metadata(mismatch.kind) && mismatch.phase == Phase::backward;
    seen.exempted.push_back(exempted(is_of_formula ? Exemption::gradient_layout
                                     : is_visible_to_caller(mismatch, seen.program)
                                         ? Exemption::no_guilty_step
                                         : Exemption::unseen_by_caller,
                                     mismatch));
  }
  return {};
}

std::vector<Hit> blame_nodes(Runner& runner, const FailedRun& seen) {
  std::vector<Hit> hits = blame_steps(runner, seen);
  blame_calls(seen, hits);
  return hits;
}

// Each pipeline that is worth asking whether it already goes wrong.
std::vector<Target> earlier_targets(const FailedRun& seen) {
  const bool writes = std::ranges::any_of(seen.program.calls, writes_in_place);
  const bool has_wrong_value =
      std::ranges::count(seen.mismatches, Kind::value, &Mismatch::kind) > 0;
  // The others are asked once minimising has made it short.
  if (is_long(seen.program)) return {Target::layout_predictor()};
  std::vector<Target> targets;
  for (const std::string_view name : seen.target.pipeline->kin.built_on) {
    const Target earlier = Target::of(name);
    const Target dynamic{earlier.pipeline, true};
    if ((earlier.pipeline->role.changes_only_writes && !writes) ||
        (earlier.pipeline->role.checks_eager && !has_wrong_value))
      continue;
    if (!earlier.pipeline->role.has_values) {
      // Even with static sizes, tracers use the Python dispatcher, as only the dynamic mode does.
      targets.insert(targets.end(), {earlier, dynamic});
    } else {
      targets.push_back(seen.target.dynamic && dynamic.exists() ? dynamic : earlier);
    }
  }
  return targets;
}

// Every tracer rests on fake tensors, whose wrong layouts can do any harm. Of any other pipeline it
// uses only parts, so there the bug must be of the same kind.
bool may_explain(const Hit& hit, const FailedRun& seen) {
  const bool traces = !seen.target.pipeline->role.checks_eager;
  if (traces && !hit.target.pipeline->role.has_values && hit.cause.kind != Kind::error) return true;
  return std::ranges::any_of(seen.mismatches, [&](const Mismatch& mismatch) {
    const bool is_after_layout =
        hit.cause.kind == Kind::stride && hit.cause.op && mismatch.kind == Kind::error;
    // A tracer runs the backward while it traces the forward.
    const bool is_same_error =
        mismatch.signature != Signature() && mismatch.signature == hit.cause.signature;
    const bool is_no_later = hit.phase == Phase::forward || mismatch.phase == Phase::backward;
    return is_same_error || (is_no_later && (mismatch.kind == hit.cause.kind || is_after_layout));
  });
}

std::vector<Hit> blame_real_compiler(Runner& runner, const FailedRun& seen) {
  const Target real = Target::of(seen.target.pipeline->kin.stands_for, seen.target.dynamic);
  Verdict verdict = judge(runner, seen.program, real);
  std::ranges::move(verdict.exempted, std::back_inserter(seen.exempted));
  if (verdict.hits.empty()) {
    // Only a compiler that has run can clear what the screen showed.
    const auto why =
        verdict.is_compared() ? Exemption::not_when_compiled : Exemption::no_guilty_step;
    seen.exempted.push_back(exempted(why, seen.mismatches[0]));
  }
  return verdict.hits;
}

std::vector<Hit> blame_results(Runner& runner, const FailedRun& seen) {
  if (seen.target.pipeline->role.only_screens) return blame_real_compiler(runner, seen);
  std::vector<Hit> hits;
  for (const Target& earlier : earlier_targets(seen)) {
    for (Hit& hit : judge(runner, seen.program, earlier).hits) {
      if (may_explain(hit, seen)) hits.push_back(std::move(hit));
    }
    if (first_unexplained(seen, hits) == nullptr) return hits;
  }
  if (const Mismatch* left = first_unexplained(seen, hits)) {
    hits.push_back(whole_program_hit(*left, seen));
  }
  return hits;
}

// After an output in the wrong layout, a gradient in the wrong layout is a bug of its own.
std::vector<Hit> blame_checks(const FailedRun& seen) {
  if (!seen.run.survived) return {whole_program_hit(seen.mismatches[0], seen)};
  std::vector<Hit> hits;
  for (const Mismatch& mismatch : seen.mismatches) {
    if (is_metadata(mismatch.kind)) hits.push_back(whole_program_hit(mismatch, seen));
  }
  return hits;
}

}  // namespace

bool differs_only_past(size_t results, const std::vector<Mismatch>& mismatches) {
  const auto is_past = [&](const Mismatch& x) {
    return x.site && x.site->role == Role::output && x.site->index >= results;
  };
  return is_past(mismatches.at(0)) && std::ranges::all_of(mismatches, [&](const Mismatch& x) {
           return is_past(x) || is_metadata(x.kind);
         });
}

std::vector<Hit> blame(Runner& runner, const FailedRun& failed) {
  const Mismatch& gravest = failed.mismatches.at(0);
  if (gravest.kind == Kind::accepts && !failed.target.pipeline->role.only_screens) {
    Hit hit = whole_program_hit(gravest, failed);
    hit.call = gravest.call;
    if (hit.call) hit.cause.op = failed.program.calls.at(*hit.call).op;
    return {hit};
  }
  switch (failed.target.pipeline->role.exposure) {
    case Exposure::steps: return or_unexplained(blame_steps(runner, failed), failed);
    case Exposure::nodes: return or_unexplained(blame_nodes(runner, failed), failed);
    case Exposure::results: return blame_results(runner, failed);
    case Exposure::checks: return blame_checks(failed);
  }
  throw std::logic_error("unknown exposure");
}

}  // namespace stridefuzz
