#include "engine/native_runner.h"

#include "eager/libtorch.h"
#include "eager/tensors.h"
#include "engine/outcome.h"
#include "oracle/compare/values.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// Two roundings that happen to meet, in a comparison or a tie, look like a wrong value and escape
// the noise. They do not happen on every set of data, and a real bug does.
constexpr uint64_t kDataSets = 3;

// The tensor's largest element is not known yet when comparing, so it is taken to be this at least.
constexpr double kLeastScale = 0.01;

FactsByRole facts_of(const Outcome& outcome, bool with_ranges) {
  FactsByRole by_role;
  for (const auto& [role, own] : outcome.tensors) {
    Tensors tensors = role == Role::output ? outcome.tensors.at(Role::input) : Tensors{};
    auto& facts = by_role[role];
    for (const at::Tensor& x : own) {
      tensors.push_back(x);
      facts.emplace_back();
      if (!x.defined() || x.unsafeGetTensorImpl()->is_wrapped_number()) continue;
      const auto shares = [&](const at::Tensor& y) {
        return y.defined() && y.numel() > 0 && x.is_alias_of(y);
      };
      const size_t alias =
          std::find_if(tensors.begin(), tensors.end() - 1, shares) - tensors.begin();
      facts.back() = {geometry_of(x), std::string(name_of(dtype_of(x))), x.requires_grad(), alias};
      if (with_ranges && role == Role::value && x.numel() > 0 && !(x.is_cuda() && is_on_mock())) {
        const auto [least, most] = std::ranges::minmax(numbers_of(x.nan_to_num()));
        facts.back()->range = {least, most};
      }
    }
  }
  return by_role;
}

// No gradient and a gradient of zeros mean the same.
void fill_absent_gradients(Outcome& left, Outcome& right) {
  if (!left.tensors.contains(Role::gradient) || !right.tensors.contains(Role::gradient)) return;
  Tensors& ours = left.tensors.at(Role::gradient);
  Tensors& theirs = right.tensors.at(Role::gradient);
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (!ours[i].defined() && theirs[i].defined()) ours[i] = theirs[i].new_zeros(theirs[i].sizes());
    if (!theirs[i].defined() && ours[i].defined()) theirs[i] = ours[i].new_zeros(ours[i].sizes());
  }
}

// Where two outcomes' values are not close. Role::value stands for the inputs' whole buffers.
std::set<Site> differing_sites(const Outcome& left, const Outcome& right, at::Device device) {
  std::vector<Site> sites;
  std::vector<kernels::Pair> pairs;
  const auto add = [&](Role role, const Tensors& ours, const Tensors& theirs) {
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
      const at::Tensor& x = ours[i];
      if (!x.defined() || !theirs[i].defined() || x.sizes() != theirs[i].sizes()) continue;
      const Threshold threshold = threshold_for(dtype_of(x));
      sites.push_back({role, i});
      pairs.push_back({kernel_shape(x), kernel_view(x), kernel_view(theirs[i]),
                       std::max(threshold.negligible, threshold.rounding),
                       kLeastScale * threshold.negligible});
    }
  };
  add(Role::value, left.buffers, right.buffers);
  for (const auto& [role, theirs] : right.tensors) {
    if (role != Role::value) add(role, left.tensors.at(role), theirs);
  }
  const std::vector<uint64_t> counts = kernels::count_differences(kernel_device(device), pairs);
  std::set<Site> differing;
  for (size_t i = 0; i < sites.size(); ++i) {
    if (counts[i] > 0) differing.insert(sites[i]);
  }
  return differing;
}

Run compare(const NativeRunner& runner, const Invocation& invocation, tracer::Compiled& compiled) {
  runner.on_side(Side::eager);
  Outcome eager = run_eagerly(invocation, invocation.program, runner.every_node);
  if (eager.error && eager.error->type == kBeyondMock) return {.error = eager.error};
  if (eager.error) return {.invalid = eager.error};
  runner.on_side(Side::pipeline);
  Outcome native = run_natively(invocation, compiled);
  runner.on_side(Side::ours);
  fill_absent_gradients(eager, native);
  Run run{.error = native.error,
          .survived = native.survived,
          .eager = facts_of(eager, runner.every_node)};
  if (native.error || native.survived) return run;
  run.traced = facts_of(native, false);

  const std::set<Site> differing = differing_sites(eager, native, invocation.device);
  if (differing.empty()) return run;
  const Outcome again = run_eagerly(invocation, invocation.program, /*every_node=*/true);
  run.rerun_raises = again.error.has_value();
  for (const Site site : again.error ? differing : differing_sites(eager, again, invocation.device))
    run.drifts[site] = {};
  for (const Site site : differing) {
    if (run.drifts.contains(site)) continue;
    if (site.role != Role::value) {
      run.values[site] = {numbers_of(eager.tensors.at(site.role)[site.index]),
                          numbers_of(native.tensors.at(site.role)[site.index])};
    } else if (!differing.contains({Role::input, site.index})) {
      run.error = {"StrayWrite", "the gaps or the guard bands of an input differ from eager's"};
    }
  }
  if (!run.values.empty()) add_references(run, invocation, again, facts_of(again, false));
  return run;
}

// The tracer itself refuses what shows only in a call's schema or results.
std::optional<Error> refusal_of(const Program& program) {
  const auto unsupported = [](const std::string& why) { return Error{"Unsupported", why}; };
  for (const Input& input : program.inputs) {
    if (is_complex(input.dtype)) return unsupported("the kernels have no complex numbers");
    if (input.neg) return unsupported("the kernels do not negate lazily");
    if (!input.shares.empty()) return unsupported("the tracer takes inputs to be disjoint");
  }
  for (const Call& call : program.calls) {
    if (is_custom(call)) return unsupported(call.op + " is not an ATen operator");
    if (observes_layout(call.op)) return unsupported(call.op + " observes a layout");
    if (call.marks.autocast) return unsupported("the tracer has no autocast");
  }
  return std::nullopt;
}

}  // namespace

Report NativeRunner::run(const Program& program, const Target& /*target*/) {
  if (const std::optional<Error> refusal = refusal_of(program)) return {{Run{.error = refusal}}};
  Report report{.device = device == "cuda" && is_on_mock() ? std::string(kMockDevice) : device};
  const at::Device where(device);
  tracer::Compiled compiled(program, tracer::with_faults(faults), where);
  for (size_t binding = 0; binding < program.bindings.size(); ++binding) {
    Run& run = report.runs.emplace_back(compare(*this, {program, binding, where}, compiled));
    if (!has_wrong_value(run)) continue;
    for (uint64_t seed = 1; seed < kDataSets; ++seed) {
      const Run on_other_data = compare(*this, {program, binding, where, seed}, compiled);
      if (has_wrong_value(on_other_data)) continue;
      for (auto& entry : run.values) entry.second.agrees_on_other_data = true;
      break;
    }
  }
  report.runs.back().ops_without_law.assign(compiled.ops_without_law().begin(),
                                            compiled.ops_without_law().end());
  return report;
}

std::string NativeRunner::describe(const Program& program) const {
  if (const std::optional<Error> refusal = refusal_of(program)) {
    throw std::domain_error(refusal->message);
  }
  std::string text;
  const at::Device where(device);
  tracer::Compiled compiled(program, tracer::with_faults(faults), where,
                            [&](std::string_view pass, const tracer::Graph& graph) {
                              text += "\n" + std::string(pass) + ":\n" + to_text(graph);
                              if (pass == "decomposed") {
                                text += "\nsymbols and guards:\n" + symbols_and_guards(graph);
                              }
                            });
  for (size_t binding = 0; binding < program.bindings.size(); ++binding) {
    const Invocation invocation{program, binding, where};
    if (const auto error = run_eagerly(invocation, program).error) {
      throw std::domain_error("eager fails: " + error->message);
    }
    text += std::string(binding == 0 ? "" : "\n") + "== binding " + std::to_string(binding + 1);
    for (const auto& [symbol, value] : program.bindings[binding]) {
      text += " " + symbol + "=" + std::to_string(value);
    }
    text += "\n";
    const size_t before = text.size();
    const Outcome outcome = run_natively(invocation, compiled);
    const std::optional<Error> error = outcome.survived ? outcome.survived : outcome.error;
    if (text.size() == before && !error) text += "\nAn earlier graph serves it.\n";
    if (!compiled.why_traced_anew().empty())
      text.insert(before, "\nIt is traced anew: " + compiled.why_traced_anew() + "\n");
    if (error) text += "\n" + error->type + ": " + error->message + "\n";
  }
  return text;
}

}  // namespace stridefuzz
