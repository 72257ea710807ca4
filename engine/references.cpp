#include "engine/outcome.h"

#include <c10/core/DefaultDtype.h>
#include <c10/util/ScopeExit.h>

#include "eager/tensors.h"
#include "oracle/compare/flow.h"
#include "oracle/compare/values.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kNoisePatterns = 3;  // Each with both signs, so that a tie falls both ways.

Program in_float64(Program program) {
  for (Input& input : program.inputs) {
    if (is_floating(input.dtype)) input.dtype = DType::float64;
  }
  for (Call& call : program.calls) {
    for_each_arg(call.args, [](Arg& arg) {
      const auto dtype = arg.kind == Arg::Kind::constant ? dtype_named(arg.text) : std::nullopt;
      if (dtype && is_floating(*dtype)) arg = DType::float64;
    });
  }
  return program;
}

// A view in another dtype has no form in float64. So that the rest still runs, zeros stand in for
// it. Returns the sites that they flow into.
std::vector<Site> cut_off_bit_casts(Program& program, const Run& run, const FactsByRole& facts) {
  const auto& values = facts.at(Role::value);
  const Program whole = program;
  // Without a write, the tensor that is viewed has no part in what is made of the view.
  const Flow flow(whole, std::ranges::any_of(whole.calls, may_write)
                             ? values
                             : std::vector<std::optional<TensorFacts>>());
  std::set<Site> sites;
  for (Call& call : program.calls) {
    if (!has_trait(call.op, OpTrait::hidden_from_autograd) || writes_in_place(call)) continue;
    const TensorFacts& view = values.at(whole.index_of(call.results[0])).value();
    call = {call.results,
            "aten.new_zeros.default",
            {call.args[0], view.geometry.sizes, Arg::keyword("dtype", *dtype_named(view.dtype))}};
    for (const auto& entry : run.values) {
      if (flow.sources_of(entry.first).contains(flow.storage_of(call.results[0])))
        sites.insert(entry.first);
    }
  }
  return {sites.begin(), sites.end()};
}

// Makes the call at `index` take its operands in their own dtypes, and widens what it gives.
// Returns false if it does already, or may write to them.
bool keep_narrow(Program& wide, size_t index, const Program& narrow, const FactsByRole& facts) {
  const auto found = std::ranges::find(narrow.calls, wide.calls.at(index).results, &Call::results);
  if (found == narrow.calls.end() || found->op != wide.calls[index].op || may_write(*found))
    return false;
  std::vector<Call> calls;
  // Appends a cast if it is a float, and renames it. No name in a program has a space.
  const auto cast = [&](std::string& name, bool widens) {
    const auto& own = facts.at(Role::value).at(narrow.index_of(name));
    if (!own || !is_floating(*dtype_named(own->dtype))) return;
    const std::string other = name + " for " + found->results[0];
    calls.push_back(
        {{widens ? name : other},
         "aten.to.dtype",
         {Arg::tensor(widens ? other : name), widens ? DType::float64 : *dtype_named(own->dtype)}});
    name = other;
  };
  Call call = *found;
  for_each_arg(call.args, [&](Arg& arg) {
    if (arg.kind == Arg::Kind::tensor) cast(arg.text, /*widens=*/false);
  });
  const ptrdiff_t operands = std::ssize(calls);
  for (std::string& result : call.results) cast(result, /*widens=*/true);
  if (call.results == found->results) return false;
  calls.insert(calls.begin() + operands, call);
  const auto place = wide.calls.erase(wide.calls.begin() + static_cast<ptrdiff_t>(index));
  wide.calls.insert(place, calls.begin(), calls.end());
  return true;
}

// Moves every element of every tensor by about one rounding error.
tracer::Interpreter::Observer noise(double amplitude, uint64_t seed) {
  return [amplitude, next = seed << 32](const at::Tensor& tensor) mutable {
    if (tensor.scalar_type() != at::kDouble) return;
    const Geometry whole{{storage_size(tensor)}, {1}};
    view_of(tensor, whole, DType::float64)
        .mul_(make_random(whole, DType::float64, tensor.device(), next++).mul_(amplitude).add_(1));
  };
}

// Terms that cancel leave an exact zero in one formula and a residue in another, and noise always
// leaves a residue. So one run has none, and a test for zero that this moves has no right answer.
void flush_residues(const at::Tensor& tensor) {
  constexpr double kLargestResidue = 1e-13;
  if (tensor.scalar_type() != at::kDouble) return;
  const at::Tensor whole = view_of(tensor, {{storage_size(tensor)}, {1}}, DType::float64);
  whole.mul_(whole.abs().gt(kLargestResidue));
}

std::vector<double> numbers_at(const Outcome& outcome, Site site, size_t count) {
  const at::Tensor& tensor = outcome.tensors.at(site.role).at(site.index);
  return tensor.defined() ? numbers_of(tensor) : std::vector<double>(count);
}

// Each site gets the rounding of the coarsest tensor that flows into it, and of no other.
Arithmetic arithmetic_at(Site site, const Flow& flow, const FactsByRole& facts) {
  Arithmetic worst{.terms = 1};
  const Flow::Storages sources = flow.sources_of(site);
  for (const auto& value : facts.at(Role::value)) {
    if (!value || !sources.contains(value->alias)) continue;
    worst.epsilon = std::max(worst.epsilon, epsilon_of(*dtype_named(value->dtype)));
    worst.terms = std::max(worst.terms, value->geometry.numel());
  }
  return worst;
}

}  // namespace

std::vector<double> numbers_of(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

bool has_wrong_value(const Run& run) {
  return std::ranges::any_of(run.values, [&](const auto& entry) {
    const auto& [site, values] = entry;
    return judge_values(values, run.eager.at(site.role)[site.index]->dtype).wrong.has_value();
  });
}

// The exact run is eager's. The noise is measured in our own sound pipeline, where each term of a
// formula is a tensor; only its effect is used, so a wrong rule widens no tolerance.
void add_references(Run& run, const Invocation& invocation, const Outcome& eager,
                    const FactsByRole& facts) {
  const Flow flow(invocation.program, facts.at(Role::value));
  std::map<double, std::vector<Site>> sites_by_epsilon;
  for (auto& [site, entry] : run.values) {
    entry.arithmetic = arithmetic_at(site, flow, facts);
    sites_by_epsilon[entry.arithmetic.epsilon].push_back(site);
  }
  Invocation wide = invocation;
  wide.narrow_outputs = &eager.tensors.at(Role::output);
  Program narrow = invocation.program;
  const std::vector<Site> bit_casts = cut_off_bit_casts(narrow, run, facts);
  Program program = in_float64(narrow);
  const auto restore =
      c10::make_scope_exit([usual = c10::get_default_dtype()] { c10::set_default_dtype(usual); });
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());

  Outcome exact = run_eagerly(wide, program);
  // One kernel that refuses float64 must not leave all the results without a reference.
  while (exact.error && exact.error->call && *exact.error->call < program.calls.size() &&
         keep_narrow(program, *exact.error->call, narrow, facts))
    exact = run_eagerly(wide, program);
  for (auto& [site, entry] : run.values) {
    if (!exact.error) entry.references = {numbers_at(exact, site, entry.eager.size())};
  }
  // The last bits of a rounded number may be any.
  for (const Site site : bit_casts) {
    Values& entry = run.values.at(site);
    entry.references = {std::vector<double>(entry.eager.size(), NAN), entry.eager};
  }
  if (exact.error) return;
  // Each further reference can only widen a tolerance, and eager's own error is often enough.
  if (!has_wrong_value(run)) return;
  for (const double sign : {1, -1}) {
    Invocation settled = wide;
    settled.sign_of_open_zeros = sign;
    const Outcome other = run_eagerly(settled, program);
    for (auto& [site, entry] : run.values) {
      if (!other.error) entry.references.emplace_back(numbers_at(other, site, entry.eager.size()));
    }
  }
  if (!has_wrong_value(run)) return;

  tracer::Compiled compiled(program, {}, invocation.device);
  const Outcome calm = run_natively(wide, compiled);
  if (calm.error) return;
  const auto add_effect_of = [&](const tracer::Interpreter::Observer& change,
                                 const std::vector<Site>& sites) {
    const Outcome changed = run_natively(wide, compiled, change);
    for (const Site site : changed.error ? std::vector<Site>() : sites) {
      std::vector<Numbers>& references = run.values.at(site).references;
      std::vector<double> moved = references[0];
      const std::vector<double> before = numbers_at(calm, site, moved.size());
      const std::vector<double> after = numbers_at(changed, site, moved.size());
      for (size_t k = 0; k < moved.size(); ++k) {
        // The difference is NaN where both are the same infinity.
        if (after.at(k) != before.at(k)) moved[k] += after[k] - before[k];
      }
      references.emplace_back(std::move(moved));
    }
  };
  for (const auto& [epsilon, sites] : sites_by_epsilon) {
    for (uint64_t i = 0; i < 2 * kNoisePatterns && has_wrong_value(run); ++i)
      add_effect_of(noise(i % 2 == 0 ? epsilon : -epsilon, 1 + i / 2), sites);
    if (has_wrong_value(run)) add_effect_of(flush_residues, sites);
  }
}

}  // namespace stridefuzz
