#include "pipelines/pipeline.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>

#include "program/operators.h"

namespace stridefuzz {
namespace {

Pipeline compiler(std::string name, const std::string& backend) {
  return {.name = std::move(name),
          .subject = "torch.compile with " + backend,
          .stage = "backend",
          .static_mode = {8, 100, 24, 1000},
          .dynamic_mode = {80, 12, 3, 1000},
          .earlier = {"fake", "functionalize", "aot_eager", "decomp", "relayout"},
          .backend = backend,
          .patience = 9,
          .picks_layouts = true};
}

const Pipeline* backend_named(std::string_view name) {
  constexpr std::string_view kPrefix = "backend:";
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!name.starts_with(kPrefix)) return nullptr;
  const std::string backend(name.substr(kPrefix.size()));
  if (backend.empty() || !std::ranges::all_of(backend, is_plain)) return nullptr;
  static std::mutex mutex;
  static std::map<std::string, Pipeline> known;
  const std::lock_guard lock(mutex);
  return &known.try_emplace(backend, compiler(std::string(name), backend)).first->second;
}

}  // namespace

// Periods and shares weigh what a program costs against what only that pipeline can find. `native`
// costs far less than any, but at its true period the others would see few of the programs.
const std::vector<Pipeline>& pipelines() {
  static const std::vector<Pipeline> kPipelines{
      {"fake", "FakeTensor", "fake tensor", Exposure::nodes, {1}, {80, 5}},
      {"decomp", "the decomposition", "decomposition", Exposure::steps, {1}},
      {"relayout", "eager on contiguous operands", "eager kernel", Exposure::steps, {4, 10}},
      {"native", "the native pipeline", "native", Exposure::checks, {1}},
      {.name = "functionalize",
       .subject = "functionalization",
       .stage = "functionalization",
       .static_mode = {1},
       .earlier = {"relayout"},
       .is_functional = true},
      {.name = "make_fx",
       .subject = "make_fx",
       .stage = "proxy tracing",
       .dynamic_mode = {100, 3},
       .earlier = {"fake"},
       .patience = 3},
      {.name = "pre_dispatch",
       .subject = "make_fx with pre_dispatch",
       .stage = "proxy tracing",
       .dynamic_mode = {100, 3},
       .earlier = {"fake"},
       .patience = 3},
      {.name = "aot_eager",
       .subject = "torch.compile with aot_eager",
       .stage = "AOT Autograd",
       .static_mode = {6, 70},
       .dynamic_mode = {80, 14},
       .earlier = {"fake", "functionalize", "relayout", "decomp"},
       .backend = "aot_eager",
       .patience = 3},
      {.name = "export",
       .subject = "torch.export, lowered to core ATen,",
       .stage = "export",
       .static_mode = {16, 12, 12},
       .dynamic_mode = {200, 3},
       .earlier = {"fake", "decomp", "functionalize", "aot_eager"},
       .patience = 3,
       .is_functional = true},
      compiler("inductor", "inductor"),
  };
  return kPipelines;
}

const Pipeline* pipeline_named(std::string_view name) {
  static const Pipeline kEager{"eager", "eager mode", "eager kernel", Exposure::steps, {1}};
  if (name == kEager.name) return &kEager;
  const auto found = std::ranges::find(pipelines(), name, &Pipeline::name);
  return found == pipelines().end() ? backend_named(name) : &*found;
}

std::optional<std::string> outside_promise(const Program& program, const Target& target) {
  if (target.pipeline->is_functional && has_shared_inputs(program) &&
      std::ranges::any_of(program.calls, may_write)) {
    return "it takes inputs that are written to for disjoint";
  }
  const auto drops_grad = [](const Call& call) { return call.marks.no_grad; };
  if (target.is("make_fx") && std::ranges::any_of(program.calls, drops_grad)) {
    return "a graph from below autograd does not record no_grad";
  }
  const auto writes_unseen = [](const Call& call) {
    return call.marks.no_grad && writes_in_place(call);
  };
  if (target.is("functionalize") && std::ranges::any_of(program.calls, writes_unseen)) {
    return "a write under no_grad has no functional form";
  }
  return std::nullopt;
}

}  // namespace stridefuzz
