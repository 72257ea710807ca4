#include "oracle/compare/exemptions.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/compare/flow.h"
#include "oracle/compare/mismatch.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

bool is_at(const Difference& x, Role role) {
  return x.mismatch.site && x.mismatch.site->role == role;
}

const TensorFacts& facts_in(const FactsByRole& side, const Difference& x) {
  return side.at(x.mismatch.site->role).at(x.mismatch.site->index).value();
}

Flow flow_of(const Difference& x) { return {x.program, x.run.eager.at(Role::value)}; }

const Refusal* refusal_of(const Difference& x) {
  const Refusals& refusals = x.target.pipeline->promises.refusals;
  const auto found = std::ranges::find_if(refusals, [&](const Refusal& refusal) {
    const bool is_subclass = std::ranges::count(x.mismatch.error_bases, refusal.type) > 0;
    return (refusal.type == x.mismatch.signature.error_type ||
            (refusal.covers_subclasses && is_subclass)) &&
           x.mismatch.message.find(refusal.phrase) != std::string::npos;
  });
  return found == refusals.end() ? nullptr : &*found;
}

bool needs_real_gpu(const Difference& x) { return x.mismatch.signature.error_type == kBeyondMock; }

bool is_refused(const Difference& x) { return refusal_of(x) != nullptr; }

// An operator may insist on a layout, and its reference need not take all that it does.
bool rejects_variant(const Difference& x) {
  const bool is_custom_call = x.run.step ? is_custom({.op = x.run.step->op})
                              : x.mismatch.call && *x.mismatch.call < x.program.calls.size()
                                  ? is_custom(x.program.calls[*x.mismatch.call])
                                  : has_custom_call(x.program);
  return x.mismatch.kind == Kind::error && x.target.pipeline->role.checks_eager && is_custom_call;
}

bool is_tolerated(const Difference& x) { return x.mismatch.is_tolerated; }

bool is_unpromised_layout(const Difference& x) {
  // Another runtime gives its results back as arrays, in the host's memory.
  const bool is_on_host = x.mismatch.kind == Kind::device && x.mismatch.traced == "cpu" &&
                          !x.target.pipeline->code.exporter.empty();
  // It is Inductor's lowering that gives results their strides, and a screen stops before it.
  const bool is_unlowered = x.target.pipeline->role.only_screens &&
                            !x.target.pipeline->code.parts.contains(CompilerPart::lowering) &&
                            (x.mismatch.kind == Kind::stride || x.mismatch.kind == Kind::offset);
  return is_unlowered || ((is_metadata(x.mismatch.kind) || is_on_host) &&
                          !x.target.pipeline->promises.keeps_layouts);
}

// An operator with no derivative is the tracer's fault if the tracer brings it into a backward
// that eager runs.
bool lacks_derivative_in_eager_too(const Difference& x) {
  const std::optional<std::string>& op = x.mismatch.without_derivative;
  const auto calls_it = [&](const Call& call) { return call.op.starts_with(*op + "."); };
  const auto gradients = x.run.eager.find(Role::gradient);
  const bool runs_backward =
      gradients != x.run.eager.end() &&
      std::ranges::any_of(gradients->second, [](const auto& y) { return y.has_value(); });
  return op && (!runs_backward || std::ranges::any_of(x.program.calls, calls_it));
}

bool is_premature(const Difference& x) {
  return x.mismatch.phase == Phase::forward &&
         (x.mismatch.changes_saved_tensor || lacks_derivative_in_eager_too(x));
}

bool comes_from(const Flow& flow, Site site, const Flow::Storages& storages) {
  return std::ranges::any_of(flow.sources_of(site),
                             [&](size_t source) { return storages.contains(source); });
}

// Whether the error is for outputs that need no gradient, and each comes from one of the storages.
bool detaches_only_behind(const Difference& x, const Flow::Storages& storages) {
  const std::vector<size_t>& outputs = x.mismatch.detached_outputs;
  return !outputs.empty() && std::ranges::all_of(outputs, [&](size_t index) {
    return comes_from(flow_of(x), {Role::output, index}, storages);
  });
}

bool is_owed_to_write_back(const Difference& x) {
  return x.mismatch.changes_saved_tensor && x.target.pipeline->promises.is_functional;
}

// All that went into a storage, or into a call that read it, before autograd missed a write to it.
Flow::Storages behind_hidden_writes(const Program& program, const Flow& flow) {
  Flow::Storages spoilt;
  std::set<std::string> hidden_views;
  for (auto call = program.calls.begin(); call != program.calls.end(); ++call) {
    const std::vector<std::string> operands = call->operands();
    if (operands.empty()) continue;
    const std::string& base = has_out_argument(*call) ? operands.back() : operands.front();
    const size_t storage = flow.storage_of(base);
    if (!has_trait(call->op, OpTrait::hidden_from_autograd) && !hidden_views.contains(base))
      continue;
    for (const std::string& result : call->results) {
      if (flow.storage_of(result) == storage) hidden_views.insert(result);
    }
    for (auto reader = program.calls.begin(); writes_in_place(*call) && reader <= call; ++reader) {
      if (Flow::Storages read = flow.storages_of(reader->operands()); read.contains(storage))
        spoilt.merge(read);
    }
  }
  return flow.upstream_of(spoilt);
}

bool follows_hidden_write(const Difference& x) {
  const bool is_error = x.mismatch.kind == Kind::error;
  const bool is_detached = x.mismatch.kind == Kind::requires_grad;
  if (x.program.calls.empty() || x.target.pipeline->exposes_nodes() ||
      (!is_error && !is_detached && !is_at(x, Role::gradient)))
    return false;
  const Flow flow = flow_of(x);
  const Flow::Storages spoilt = behind_hidden_writes(x.program, flow);
  if (is_detached) return comes_from(flow, *x.mismatch.site, spoilt);
  if (!is_error) return spoilt.contains(flow.storage_at(*x.mismatch.site));
  if (!x.mismatch.changes_saved_tensor) return detaches_only_behind(x, spoilt);
  return std::ranges::any_of(x.program.inputs, [&](const Input& input) {
    return input.requires_grad && spoilt.contains(flow.storage_of(input.name));
  });
}

bool is_not_repeated(const Difference& x) {
  if (x.mismatch.kind == Kind::error) return x.run.rerun_raises;
  if (x.mismatch.kind == Kind::structure) return !x.run.structures->is_steady;
  const auto drift = x.mismatch.site ? x.run.drifts.find(*x.mismatch.site) : x.run.drifts.end();
  return drift != x.run.drifts.end() &&
         (x.mismatch.kind == Kind::value || x.mismatch.kind == Kind::shape) &&
         is_unrepeatable(drift->second, facts_in(x.run.eager, x).dtype);
}

bool follows_tie(const Difference& x) {
  return x.mismatch.kind == Kind::value && is_not_repeated(x) &&
         x.run.drifts.at(*x.mismatch.site).is_of_tie;
}

// Whether two elements have one address. Expanded dimensions do not count: PyTorch sees those, and
// gives a dense copy.
bool has_shared_element(Geometry geometry) {
  for (size_t dim = 0; dim < geometry.sizes.size(); ++dim) {
    if (geometry.strides[dim] == 0) geometry.sizes[dim] = 1;
  }
  if (geometry.numel() == 0 || !may_overlap(geometry)) return false;
  std::set<int64_t> offsets{0};
  for (size_t dim = 0; dim < geometry.sizes.size(); ++dim) {
    for (const int64_t first : std::vector(offsets.begin(), offsets.end())) {
      for (int64_t i = 1; i < geometry.sizes[dim]; ++i) {
        if (!offsets.insert(first + i * geometry.strides[dim]).second) return true;
      }
    }
  }
  return false;
}

// A functional operator such as `copy` or `slice_scatter` clones its first operand with its
// strides, and writes another operand through them. These are the clones that overlap themselves.
Flow::Storages made_overlapping(const Difference& x) {
  const auto& values = x.run.eager.at(Role::value);
  const Flow flow = flow_of(x);
  Flow::Storages storages;
  size_t index = x.program.inputs.size();
  for (const Call& call : x.program.calls) {
    const size_t first = std::exchange(index, index + call.results.size());
    const std::vector<std::string> operands = call.operands();
    if (operands.size() < 2 || is_delimiter(call) || is_custom(call) || first >= values.size() ||
        !values[first] || values[first]->alias != first)
      continue;
    const Geometry& result = values[first]->geometry;
    // The operand's own facts are stale if a call such as t_ has restrided it since.
    const auto is_cloned = [&](const std::optional<TensorFacts>& y) {
      return y && y->alias == flow.storage_of(operands[0]) && y->geometry.sizes == result.sizes &&
             y->geometry.strides == result.strides;
    };
    if (std::ranges::any_of(values, is_cloned) && has_shared_element(result))
      storages.insert(first);
  }
  return storages;
}

bool follows_race(const Difference& x) {
  if (x.mismatch.kind != Kind::value) return false;
  const auto reaches_it = [&](const Race& race) {
    const bool is_harmless =
        race.writes_one_number || (!race.by_index && has_trait(race.op, OpTrait::fills));
    return !is_harmless && race.reaches.contains(*x.mismatch.site);
  };
  return std::ranges::any_of(x.run.races, reaches_it) ||
         (!x.program.calls.empty() &&
          comes_from(flow_of(x), *x.mismatch.site, made_overlapping(x)));
}

// Only for the engine: a Python worker fills uninitialised memory in several ways, so it drifts.
bool reads_arbitrary_memory(const Difference& x) {
  const std::vector<Call>& calls = x.program.calls;
  if (x.mismatch.kind != Kind::value || !x.target.pipeline->is_in_engine() || calls.empty())
    return false;
  const Flow flow = flow_of(x);
  const Flow::Storages sources = flow.sources_of(*x.mismatch.site);
  for (auto call = calls.begin(); call != calls.end(); ++call) {
    if (!gives_arbitrary_values(call->op) || !sources.contains(flow.storage_of(call->results[0])))
      continue;
    const auto next = call + 1;
    const bool is_overwritten = next != calls.end() && !next->args.empty() &&
                                next->args[0] == Arg::tensor(call->results[0]) &&
                                has_trait(next->op, OpTrait::overwrites) &&
                                std::ranges::count(next->operands(), call->results[0]) == 1;
    if (!is_overwritten) return true;
  }
  return false;
}

bool has_no_one_value(const Difference& x) {
  return is_not_repeated(x) || reads_arbitrary_memory(x);
}

bool lacks_reference(const Difference& x) { return x.mismatch.lacks_reference; }

bool is_unstable(const Difference& x) {
  return x.mismatch.is_unstable ||
         (x.mismatch.kind == Kind::value && x.run.values.at(*x.mismatch.site).agrees_on_other_data);
}

bool is_optional(const Difference& x) {
  const bool is_scratch = x.run.step && is_at(x, Role::output) &&
                          facts_of(x.run.step->op).scratch_results.contains(x.mismatch.site->index);
  return is_scratch || (x.mismatch.lacks_tensor &&
                        (x.run.step || (!is_at(x, Role::output) && !is_at(x, Role::state))));
}

bool is_gradient_layout(const Difference& x) {
  return is_metadata(x.mismatch.kind) &&
         (is_at(x, Role::state) ||
          (is_at(x, Role::gradient) && !x.target.pipeline->exposes_nodes()));
}

bool is_output_layout(const Difference& x) {
  return is_metadata(x.mismatch.kind) && is_at(x, Role::output);
}

bool same_stride_order(const Geometry& left, const Geometry& right) {
  for (size_t i = 0; i < left.sizes.size(); ++i) {
    for (size_t j = 0; j < left.sizes.size(); ++j) {
      if (left.sizes[i] > 1 && left.sizes[j] > 1 && left.strides[i] > 0 &&
          left.strides[i] < left.strides[j] && right.strides[i] > right.strides[j]) {
        return false;
      }
    }
  }
  return true;
}

bool is_view_layout(const Difference& x) {
  if (!is_output_layout(x) || !x.target.pipeline->promises.picks_layouts) return false;
  const TensorFacts& eager = facts_in(x.run.eager, x);
  const TensorFacts& traced = facts_in(x.run.traced, x);
  const bool views_intermediate =
      eager.is_view && eager.alias >= x.run.eager.at(Role::input).size();
  // It may come back as a tensor of its own, but not share more than in eager.
  return views_intermediate && eager.alias <= traced.alias &&
         (x.mismatch.kind == Kind::alias || same_stride_order(eager.geometry, traced.geometry));
}

bool is_alias_of_written(const Difference& x) {
  if (!is_output_layout(x) || !x.target.pipeline->promises.is_functional) return false;
  const auto& inputs = x.run.eager.at(Role::input);
  const size_t alias = facts_in(x.run.eager, x).alias;
  if (alias < inputs.size() && inputs[alias]->written) return true;
  if (x.program.calls.empty()) return false;
  // By its schema batch norm writes its statistics, also where it leaves them as they are.
  const Flow flow = flow_of(x);
  return std::ranges::any_of(x.program.calls, [&](const Call& call) {
    return may_write(call) && !writes_in_place(call) && !is_custom(call) &&
           flow.storages_of(call.operands()).contains(flow.storage_at(*x.mismatch.site));
  });
}

}  // namespace

// docs/verdicts.md lists them too. Each has a test in which a bug beside it is still found.
const std::vector<ExemptionInfo>& exemption_table() {
  using enum Exemption;
  using enum ExemptionInfo::Leaves;
  // clang-format off
  static const std::vector<ExemptionInfo> kTable{
      // Nothing ran, or nothing but eager.
      {invalid, values, "eager raises"},
      {lacking, values, "this PyTorch lacks the pipeline"},
      {lost, values, "the worker died in a run of stridefuzz's own"},
      {internal_error, values, "stridefuzz failed; please report it"},
      {outside_promise, values, "the pipeline does not promise to run such a program",
       "the docstrings of torch.func.functionalize and make_fx"},
      {nothing_compiled, values, "torch.compile left the whole program to eager",
       "torch.compiler.disable, and Dynamo's rules for skipping a frame"},
      {frozen, values, "with the option freezing there is no backward", "torch/_inductor/compile_fx.py"},

      // On the mock GPU.
      {beyond_mock, values, "the mock GPU has no cuDNN, cuSOLVER or cuSPARSE, and no values to read back",
       "", needs_real_gpu},
      {mock_values, values, "the mock GPU computes no values"},

      // Errors.
      {refused, values, "the pipeline declines on purpose", "named in pipelines/refusals.cpp", is_refused},
      {declined, values, "the backend or exporter declines this operator", "its profile"},
      {variant_rejected, values, "a custom operator, or its reference, rejects the call that would check it",
       "", rejects_variant},
      {premature_backward, values,
       "a tracer differentiates every output, also one whose backward would raise in eager",
       "torch/_functorch/_aot_autograd, which traces the joint graph", is_premature},
      {write_back, values, "autograd sees a functional program's copy to an input as one more write",
       "the docstring of torch.func.functionalize", is_owed_to_write_back},
      {hidden_write, values, "autograd missed a write, so eager's gradient is of values that are gone",
       "tools/autograd/derivatives.yaml: non_differentiable", follows_hidden_write},

      // Results of a single step.
      {optional_result, layout, "nobody asked for this result, or only the operator's own backward reads it",
       "native_functions.yaml: output_mask, and results named buffer and reserve", is_optional},

      // Values.
      {tie, values, "the values depend on the order in which a sort or a selection takes equal keys",
       "the docs of torch.sort and torch.topk", follows_tie},
      {unrepeatable, values, "eager gives other values each time: they are random, uninitialised or stateful",
       "the note on reproducibility, and the docs of torch.empty", has_no_one_value},
      {race, values, "a write reaches an element twice, or memory that the same call reads",
       "the docs of index_put_ and scatter_, and ATen/MemoryOverlap.h", follows_race},
      {no_reference, values, "the run in float64 failed, so a difference may be rounding or a bug", "",
       lacks_reference},
      {unstable, values, "rounding alone can change the value grossly, as at a tie or an overflow, or only on this data",
       "the note on numerical accuracy", is_unstable},
      {tolerated, layout, "the values are within the profile's tolerance", "its profile", is_tolerated},
      {no_finite_difference, layout, "finite differences cannot check this gradient",
       "the note on gradcheck's mechanics"},
      {summed_gradient, layout, "an expanded input's elements are one number, so their gradients are summed",
       "the docs of Tensor.expand"},

      // Layouts.
      {unpromised_layout, layout, "the target does not promise this layout, or stops before layouts are chosen",
       "its profile, and torch/_inductor/graph.py: original_output_strides", is_unpromised_layout},
      {gradient_layout, layout, "a tracer may lay a gradient, or a model's state, out in another way",
       "torch/_functorch/_aot_autograd, which restrides tangents", is_gradient_layout},
      {no_law, layout, "the operator has no layout law for this call, so `native` took its strides from eager"},
      {view_layout, layout, "of a view of an intermediate, only the stride order is promised",
       "torch/_inductor/graph.py: require_stride_order", is_view_layout},
      {written_alias, layout, "a functional program returns a copy of an input that it wrote to, or of batch norm's statistics",
       "the docstring of torch.func.functionalize, and the schema of _native_batch_norm_legit", is_alias_of_written},

      // Differences that were seen, and that no finding comes of.
      {not_when_compiled, layout, "the graph differs in eager, but the whole of torch.compile agrees"},
      {no_guilty_step, values, "no single step differs, so it is taken for rounding that has grown"},
      {unseen_by_caller, layout, "a step differs, but none of the program's results does"},
      {imported_form, layout, "the case's calls differ on other inputs, or in stridefuzz's rendering"},
      {not_importable, values, "calls were left out of a case's parts: they are random, sized by data, or beyond a program"},
      {out_of_scope, values, "the operator at fault is one that autograd uses, and not among --ops"},
      {pytorchs_own, values, "PyTorch goes wrong without the backend or exporter too"},
      {in_base, values, "the base goes wrong on the same program in the same way"},
      {known_cause, values, "calls were left out, since they would show a known cause again"},
      {unobserved, layout, "a note: a layout or an unused result differs, but nothing in the model reads it"},
      {not_captured, values, "watch did not save these steps"},
      {unchecked, values, "a graph or a kernel could not be run again and measured"},
      {python_unchecked, values, "the Python around the graphs could not be run again in eager"},
      {zero_gradient, values, "a gradient was zero on both sides"},
      {recompiling, layout, "a note: a trial broke a guard of the compiled code, and was not run"},
      {never_cached, values, "no graph came from a cache"}};
  // clang-format on
  return kTable;
}

const ExemptionInfo& info_of(Exemption exemption) {
  return *std::ranges::find(exemption_table(), exemption, &ExemptionInfo::exemption);
}

std::string current_reason(std::string stored) {
  static const std::map<std::string, Exemption> kMerged{
      {"arbitrary_memory", Exemption::unrepeatable},
      {"one_data_set", Exemption::unstable},
      {"scratch_result", Exemption::optional_result},
      {"batch_norm_statistic", Exemption::written_alias},
      {"unlowered_layout", Exemption::unpromised_layout}};
  if (const auto merged = kMerged.find(stored); merged != kMerged.end())
    stored = name_of(merged->second);
  return stored;
}

std::optional<Exempted> exempted(const Difference& difference) {
  for (const ExemptionInfo& info : exemption_table()) {
    if (info.covers == nullptr || !info.covers(difference)) continue;
    Exempted use = exempted(info.exemption, difference.mismatch);
    if (const Refusal* refusal = refusal_of(difference)) {
      use.kind = refusal->phrase.empty() ? refusal->type : refusal->phrase;
    }
    use.is_partial = info.exemption == Exemption::unstable && difference.mismatch.is_unstable &&
                     !difference.mismatch.is_all_unstable;
    return use;
  }
  return std::nullopt;
}

Exempted exempted(Exemption why, const Mismatch& mismatch) {
  if (!mismatch.site) return {why, "", mismatch.signature.error_type + ": " + mismatch.message};
  const auto [role, index] = *mismatch.site;
  std::string message = fmt::format("{} {}", name_of(role), index);
  if (!mismatch.eager.empty()) {
    message += fmt::format(": {} {} in eager, and {} here", name_of(mismatch.kind), mismatch.eager,
                           mismatch.traced);
  }
  return {why, "", message, mismatch.site};
}

Exempted exempted(Exemption why, const Error& error) {
  return {why, "", error.type + ": " + error.message};
}

}  // namespace stridefuzz
