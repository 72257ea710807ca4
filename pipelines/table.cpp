#include <cctype>
#include <map>
#include <mutex>
#include <stdexcept>

#include "generators/trials.h"
#include "pipelines/operator_checks/sources.h"
#include "pipelines/pipeline.h"
#include "pipelines/profile.h"
#include "pipelines/refusals.h"
#include "pipelines/simulator/sources.h"
#include "pipelines/sources.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

using namespace embedded;

constexpr std::string_view kBackendPrefix = "backend:";
constexpr std::string_view kExporterPrefix = "exporter:";
// It has Inductor's decompositions, without the cost of generating code.
constexpr const char* kLikeInductor = "backend:aot_eager_decomp_partition";

constexpr Limitation kWriteToSharedInputs{
    [](const Program& x) {
      return has_shared_inputs(x) && std::ranges::any_of(x.calls, may_write);
    },
    "it assumes that inputs which are written to share no storage"};
constexpr Limitation kNoGrad{[](const Program& x) {
                               return std::ranges::any_of(x.calls,
                                                          [](auto& y) { return y.marks.no_grad; });
                             },
                             "a graph from below autograd does not record no_grad"};
constexpr Limitation kWriteUnderNoGrad{[](const Program& x) {
                                         return std::ranges::any_of(x.calls, [](auto& y) {
                                           return y.marks.no_grad && writes_in_place(y);
                                         });
                                       },
                                       "a write under no_grad has no functional form"};
constexpr Limitation kOutArgument{
    [](const Program& x) { return std::ranges::any_of(x.calls, has_out_argument); },
    "it takes no out= argument"};

Pipeline compiler(const std::string& name, const std::string& backend) {
  return {
      .name = name,
      .words = {.subject = "torch.compile with backend=\"" + backend + "\"", .stage = "backend"},
      .code = {.sources = {compile_py},
               .keywords = {"backend=\"" + backend + "\""},
               .backend = backend,
               .is_users = true},
      .effort = {.static_batch = 16,
                 .dynamic_batch = 3,
                 .cost = Cost::expensive,
                 .timeout_factor = 9},
      .promises = {.picks_operators = true,
                   .picks_layouts = true,
                   .refusals = refusals::of_aot_autograd()},
      .kin = {.built_on = {"fake", "functionalize", "aot_eager", "decomp", "relayout"},
              .earlier_backends = {"backend:eager", "aot_eager"},
              .witness_backend = name}};
}

Pipeline inductor() {
  Pipeline pipeline = compiler("inductor", "inductor");
  pipeline.words.subject = "torch.compile";
  pipeline.role.is_deployed = true;
  pipeline.code.sources = {inductor_py, guards_py, compile_py};
  pipeline.code.keywords = {};
  pipeline.effort.trials = kEveryTrial;
  pipeline.effort.scenarios = 2;
  pipeline.code.parts = {CompilerPart::graph_passes, CompilerPart::lowering, CompilerPart::cpp};
  pipeline.code.builds_kernels = true;
  pipeline.code.is_users = false;
  pipeline.kin.earlier_backends.emplace_back(kLikeInductor);
  pipeline.kin.witness_backend = kLikeInductor;
  return pipeline;
}

Pipeline passes() {
  Pipeline pipeline = inductor();
  pipeline.name = "passes";
  pipeline.words.subject = "torch.compile with Inductor's graph passes alone";
  pipeline.code.sources = {inductor_py, passes_py, compile_py};
  pipeline.code.keywords = {"backend=passes_then_eager"};
  pipeline.code.parts = {CompilerPart::graph_passes};
  pipeline.effort.static_batch = 4;
  pipeline.effort.dynamic_batch = 1;
  pipeline.effort.trials = 6;
  pipeline.effort.scenarios = 0;
  pipeline.effort.cost = Cost::moderate;
  pipeline.code.builds_kernels = false;
  pipeline.role.only_screens = true;
  pipeline.kin.stands_for = "inductor";
  return pipeline;
}

Pipeline triton() {
  using enum CompilerPart;
  Pipeline pipeline = inductor();
  pipeline.name = "triton";
  pipeline.words.subject = "torch.compile for a GPU";
  pipeline.code.sources = {inductor_py, compile_py};
  pipeline.code.simulator = {basics_py, device_py, arithmetic_py, language_py,
                             launch_py, early_py,  lowering_py};
  pipeline.code.parts = {graph_passes, lowering, triton, simulator};
  // Little of its cost is fixed, and the interpreter is slow.
  pipeline.effort.trials = 7;
  pipeline.effort.scenarios = 0;
  pipeline.effort.static_batch = 8;
  pipeline.effort.dynamic_batch = 2;
  pipeline.code.builds_kernels = false;
  pipeline.promises.refusals.push_back({"SimulatorLimit"});
  pipeline.kin.stands_for = "inductor";
  return pipeline;
}

Pipeline loops_of(const Pipeline& real, const std::string& name) {
  Pipeline pipeline = real;
  pipeline.name = name;
  pipeline.words.subject = real.words.subject + ", up to its loops,";
  pipeline.code.sources = {inductor_py, compile_py, loops_py};
  for (const CompilerPart part : {CompilerPart::cpp, CompilerPart::triton})
    pipeline.code.parts.erase(part);
  pipeline.code.builds_kernels = false;
  pipeline.effort = {.static_batch = 16,
                     .dynamic_batch = 3,
                     .trials = kEveryTrial,
                     .cost = Cost::moderate,
                     .timeout_factor = real.effort.timeout_factor,
                     .is_only_for_search = true};
  pipeline.role.only_screens = pipeline.role.screens_loops = true;
  pipeline.promises.refusals.push_back({"NotEvaluated"});
  if (!real.kin.stands_for.empty()) pipeline.kin.built_on.push_back(real.kin.stands_for);
  return pipeline;
}

Pipeline loops() {
  Pipeline pipeline = loops_of(inductor(), "loops");
  pipeline.kin.stands_for = "inductor";
  return pipeline;
}

Pipeline gpu_loops() {
  Pipeline pipeline = loops_of(triton(), "gpu_loops");
  pipeline.kin.stands_for = "triton";
  return pipeline;
}

Pipeline cached() {
  Pipeline pipeline = inductor();
  pipeline.name = "cached";
  pipeline.words = {.subject = "torch.compile with warm caches", .stage = "cache"};
  pipeline.code.parts.clear();
  pipeline.effort = {.static_batch = 1,
                     .scenarios = 12,
                     .cost = Cost::expensive,
                     .timeout_factor = pipeline.effort.timeout_factor,
                     .is_only_for_search = true};
  pipeline.role.takes_only_scenarios = pipeline.role.has_caches = true;
  // A compile that fails only in a fork is no bug: autograd's engine may refuse to run there.
  pipeline.promises.refusals.push_back({"ChildProcessError"});
  pipeline.kin.earlier_backends = {"backend:eager", "aot_eager", "inductor"};
  pipeline.kin.built_on.emplace_back("inductor");
  return pipeline;
}

// Every compiler has Dynamo's bugs, and without a backend a scenario takes half the time.
Pipeline dynamo() {
  Pipeline pipeline = compiler("dynamo", "eager");
  pipeline.code.is_users = false;
  pipeline.effort = {.static_batch = 1,
                     .scenarios = 62,
                     .cost = Cost::moderate,
                     .timeout_factor = 3,
                     .is_only_for_search = true};
  pipeline.role.takes_only_scenarios = true;
  pipeline.promises.picks_operators = pipeline.promises.picks_layouts = false;
  pipeline.kin = {.earlier_backends = {"backend:eager"}, .witness_backend = "backend:eager"};
  return pipeline;
}

Pipeline users_backend(const std::string& backend) {
  Pipeline pipeline = compiler(std::string(kBackendPrefix) + backend, backend);
  std::vector<std::string_view>& earlier = pipeline.kin.earlier_backends;
  earlier.erase(std::ranges::find(earlier, pipeline.name), earlier.end());
  pipeline.role.is_deployed = backend != "eager" && pipeline.name != kLikeInductor;
  return pipeline;
}

// `source` defines exporter(), which is what stridefuzz.register_exporter takes.
Pipeline exporter(const std::string& name, std::string_view source) {
  return {.name = name,
          .words = {.subject = "the exporter " + name, .stage = "exporter"},
          .code = {.sources = {source, exporter_py, graph_py}, .exporter = name},
          .effort = {.static_batch = 8,
                     .dynamic_batch = 2,
                     .cost = Cost::expensive,
                     .timeout_factor = 9,
                     .is_default = false},
          .role = {.is_deployed = true},
          .promises = {.runs_backward = false,
                       .picks_operators = true,
                       .picks_layouts = true,
                       .is_functional = true,
                       .keeps_layouts = false,
                       .limitations = {kWriteToSharedInputs},
                       .refusals = refusals::of_export()},
          .kin = {.built_on = {"fake", "export", "relayout"}, .earlier_backends = {"export"}}};
}

Pipeline users_exporter(const std::string& name) {
  Pipeline pipeline = exporter(name, registered_py);
  pipeline.name = std::string(kExporterPrefix) + name;
  pipeline.code.is_users = true;
  return pipeline;
}

Pipeline aoti() {
  Pipeline pipeline = exporter("aoti", aoti_py);
  pipeline.words.subject = "AOTInductor";
  pipeline.effort.static_batch = 16;
  pipeline.effort.dynamic_batch = 4;
  pipeline.promises.holds_buffers = true;
  pipeline.code.builds_library = true;
  pipeline.promises.keeps_layouts = true;
  pipeline.kin.built_on.emplace_back("inductor");
  return pipeline;
}

Pipeline onnx() {
  Pipeline pipeline = exporter("onnx", onnx_py);
  pipeline.words.subject = "torch.onnx.export with ONNX Runtime";
  pipeline.effort.cost = Cost::moderate;
  pipeline.promises.profile = onnx_profile;
  return pipeline;
}

// `source` defines checked(), which stands in for each custom operator.
Pipeline operator_check(const std::string& name, std::string_view source,
                        const std::string& complaint, bool (*checks)(const Call&)) {
  return {.name = name,
          .words = {.subject = "the check '" + name + "'",
                    .complaint = complaint,
                    .stage = "custom operator"},
          .code = {.sources = {source, custom_calls_py}, .canary_op = "faulty"},
          .effort = {.static_batch = 1, .is_default = false},
          .role = {.checks_eager = true, .checks = checks},
          .promises = {.runs_backward = false, .keeps_layouts = false}};
}

Pipeline declared() {
  Pipeline pipeline =
      operator_check("declared", declared_py,
                     "it writes to an operand or returns it, and does not declare that", is_custom);
  pipeline.promises.keeps_layouts = true;
  pipeline.kin.built_on = {"fake"};
  return pipeline;
}

Pipeline bounds() {
  Pipeline pipeline = operator_check("bounds", bounds_py,
                                     "it writes outside its operand, or takes no notice of strides",
                                     [](const Call& x) { return is_custom(x) && may_write(x); });
  pipeline.code.canary_op = "overruns";
  return pipeline;
}

Pipeline gradcheck() {
  Pipeline pipeline =
      operator_check("gradcheck", gradcheck_py, "its backward disagrees with finite differences",
                     [](const Call& x) { return is_custom(x) && !may_write(x); });
  pipeline.code.canary_op = "misdifferentiated";
  pipeline.promises.runs_backward = true;
  return pipeline;
}

Pipeline reference() {
  Pipeline pipeline =
      operator_check("reference", reference_py, "it disagrees with its reference function",
                     [](const Call& x) { return has_trait(x.op, OpTrait::has_reference); });
  pipeline.role.is_asked_by_author = true;
  pipeline.kin.built_on = {"relayout"};
  return pipeline;
}

std::vector<Pipeline> built_in();

// Only apply_profile() changes one, and none moves.
std::vector<Pipeline>& built_in_table() {
  static std::vector<Pipeline> table = built_in();
  return table;
}

Pipeline* users_pipeline(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  const bool is_backend = name.starts_with(kBackendPrefix);
  if (!is_backend && !name.starts_with(kExporterPrefix)) return nullptr;
  const std::string own(name.substr(name.find(':') + 1));
  if (own.empty() || !std::ranges::all_of(own, is_plain)) return nullptr;
  static std::mutex mutex;
  static std::map<std::string, Pipeline> known;
  const std::lock_guard lock(mutex);
  return &known
              .try_emplace(std::string(name), is_backend ? users_backend(own) : users_exporter(own))
              .first->second;
}

Pipeline* any_named(std::string_view name) {
  const auto found = std::ranges::find(built_in_table(), name, &Pipeline::name);
  return found == built_in_table().end() ? users_pipeline(name) : &*found;
}

template <typename Test>
Target first_that(const Test& test, bool dynamic = false) {
  return {&*std::ranges::find_if(pipelines(), test), dynamic};
}

std::vector<Pipeline> built_in() {
  return {
      {.name = "fake",
       .words = {.subject = "FakeTensor", .stage = "fake tensor", .rule_stage = "meta kernel"},
       .code = {.sources = {fake_py}, .canary_op = "planted"},
       .effort = {.static_batch = 1, .dynamic_batch = 1},
       .role = {.exposure = Exposure::nodes, .has_values = false},
       .promises = {.refusals = refusals::of_fake_tensors()},
       .kin = {.witness_backend = "aot_eager"}},

      {.name = "decomp",
       .words = {.subject = "the decomposition",
                 .stage = "decomposition",
                 .rule_stage = "decomposition"},
       .code = {.sources = {decomp_py}, .canary_op = "planted"},
       .effort = {.static_batch = 1},
       .role = {.exposure = Exposure::steps},
       .kin = {.witness_backend = kLikeInductor}},

      {.name = "relayout",
       .words = {.subject = "eager on contiguous operands", .stage = "eager kernel"},
       .code = {.sources = {relayout_py}, .canary_op = "misread"},
       .effort = {.static_batch = 1},
       .role = {.exposure = Exposure::steps, .checks_eager = true}},

      {.name = "native",
       .words = {.subject = "the native pipeline", .stage = "native"},
       .effort = {.static_batch = 1},
       .role = {.exposure = Exposure::checks},
       .promises = {.limitations = {kOutArgument}, .refusals = {{"Unsupported"}}},
       .kin = {.second_opinions = {"relayout", "decomp", "aot_eager"}}},

      {.name = "functionalize",
       .words = {.subject = "functionalization", .stage = "functionalization"},
       .code = {.sources = {functionalize_py}},
       .effort = {.static_batch = 1},
       .role = {.changes_only_writes = true},
       .promises = {.is_functional = true,
                    .limitations = {kWriteToSharedInputs, kWriteUnderNoGrad},
                    .refusals = refusals::of_functionalization()},
       .kin = {.built_on = {"relayout"}, .witness_backend = "aot_eager"}},

      {.name = "make_fx",
       .words = {.subject = "make_fx", .stage = "proxy tracing"},
       .code = {.sources = {make_fx_py, graph_py}, .keywords = {R"(tracing_mode="symbolic")"}},
       .effort = {.dynamic_batch = 1, .cost = Cost::moderate, .timeout_factor = 3},
       .promises = {.limitations = {kNoGrad}, .refusals = refusals::of_fake_tensors()},
       .kin = {.built_on = {"fake"}, .witness_backend = "aot_eager"}},

      {.name = "pre_dispatch",
       .words = {.subject = "make_fx with pre_dispatch", .stage = "proxy tracing"},
       .code = {.sources = {make_fx_py, graph_py},
                .keywords = {R"(tracing_mode="symbolic")", "pre_dispatch=True"}},
       .effort = {.dynamic_batch = 1, .cost = Cost::moderate, .timeout_factor = 3},
       .promises = {.refusals = refusals::of_fake_tensors()},
       .kin = {.built_on = {"fake"}, .witness_backend = "aot_eager"}},

      {.name = "aot_eager",
       .words = {.subject = R"(torch.compile with backend="aot_eager")", .stage = "AOT Autograd"},
       .code = {.sources = {compile_py},
                .keywords = {R"(backend="aot_eager")"},
                .backend = "aot_eager"},
       .effort = {.static_batch = 1,
                  .dynamic_batch = 1,
                  .scenarios = 24,
                  .cost = Cost::moderate,
                  .timeout_factor = 3},
       .promises = {.picks_operators = true, .refusals = refusals::of_aot_autograd()},
       .kin = {.built_on = {"fake", "functionalize", "relayout", "decomp"},
               .earlier_backends = {"backend:eager"},
               .witness_backend = "aot_eager"}},

      {.name = "export",
       .words = {.subject = "torch.export, lowered to core ATen,", .stage = "export"},
       .code = {.sources = {export_py, graph_py}},
       .effort =
           {.static_batch = 12, .dynamic_batch = 1, .cost = Cost::moderate, .timeout_factor = 3},
       .role = {.is_deployed = true},
       .promises = {.runs_backward = false,
                    .picks_operators = true,
                    .is_functional = true,
                    .limitations = {kWriteToSharedInputs},
                    .refusals = refusals::of_export()},
       .kin = {.built_on = {"fake", "decomp", "functionalize", "aot_eager"},
               .overrides = {"decomp"},
               .witness_backend = kLikeInductor}},

      passes(),
      loops(),
      gpu_loops(),
      inductor(),
      triton(),
      dynamo(),
      cached(),
      aoti(),
      onnx(),
      declared(),
      bounds(),
      gradcheck(),
      reference(),
  };
}

}  // namespace

const std::vector<Pipeline>& pipelines() { return built_in_table(); }

Profile profile_of(const Pipeline& pipeline) {
  return {pipeline.promises.support, pipeline.promises.runs_backward,
          pipeline.effort.dynamic_batch > 0, pipeline.promises.keeps_layouts,
          pipeline.promises.tolerance};
}

void apply_profile(const Pipeline& pipeline, const Profile& profile) {
  Pipeline& changed = *any_named(pipeline.name);
  changed.promises.support = profile.support;
  changed.promises.runs_backward = changed.promises.runs_backward && profile.backward;
  if (!profile.dynamic && changed.effort.static_batch > 0) changed.effort.dynamic_batch = 0;
  changed.promises.keeps_layouts = profile.strides;
  changed.promises.tolerance = profile.tolerance;
  std::ranges::copy(profile.unsupported, std::back_inserter(changed.promises.refusals));
}

Target Target::eager() {
  static const Pipeline kEager{.name = "eager",
                               .words = {.subject = "eager mode", .stage = "eager kernel"},
                               .code = {.sources = {eager_py}},
                               .effort = {.static_batch = 1},
                               .role = {.exposure = Exposure::steps}};
  return {&kEager};
}

const Pipeline* pipeline_named(std::string_view name) {
  if (name == Target::eager().pipeline->name) return Target::eager().pipeline;
  return any_named(name);
}

const Pipeline* pipeline_for_backend(const std::string& backend) {
  const auto own = std::ranges::find(pipelines(), backend, &Pipeline::name);
  const bool is_own = own != pipelines().end() && own->code.backend == backend;
  return is_own ? &*own : users_pipeline(std::string(kBackendPrefix) + backend);
}

Target Target::of(std::string_view name, bool dynamic) {
  const Pipeline* pipeline = pipeline_named(name);
  if (pipeline == nullptr) throw std::logic_error("there is no pipeline " + std::string(name));
  return {pipeline, dynamic};
}

Target Target::in_engine() { return first_that(&Pipeline::is_in_engine); }

Target Target::layout_predictor(bool dynamic) {
  return first_that([](const Pipeline& x) { return !x.role.has_values; }, dynamic);
}

Target Target::eager_checker() {
  return first_that([](const Pipeline& x) { return x.role.checks_eager; });
}

Target Target::default_compiler(bool dynamic) {
  return first_that(
      [](const Pipeline& x) {
        return x.is_compiler() && x.code.keywords.empty() && !x.role.only_screens;
      },
      dynamic);
}

std::optional<std::string_view> construct_for_compilers(const Program& program) {
  if (has_regions(program)) return "a region";
  if (has_mark(program, &Marks::captured)) return "a captured number or size";
  if (has_mark(program, &Marks::seeded)) return "a seeded call";
  if (has_mark(program, &Marks::rejected)) return "a call that eager rejects";
  for (const Input& input : program.inputs) {
    if (input.number) return "a Python number as an input";
    if (input.subclass || input.wrapper) return "a tensor subclass";
    if (input.at_first) return "an input that changes its kind";
  }
  return std::nullopt;
}

bool takes_constructs_of(const Program& program, const Target& target) {
  const Pipeline& pipeline = *target.pipeline;
  if (pipeline.role.takes_only_scenarios) return false;
  if (pipeline.is_in_engine()) return !has_later_constructs(program) && !has_custom_call(program);
  if (pipeline.role.checks != nullptr &&
      (std::ranges::none_of(program.calls, pipeline.role.checks) ||
       (pipeline.promises.runs_backward && !program.has_backward())))
    return false;
  return pipeline.is_compiler() || target.is_eager() || !construct_for_compilers(program);
}

std::optional<std::string> outside_promise(const Program& program, const Target& target) {
  if (!takes_constructs_of(program, target)) {
    if (target.pipeline->role.takes_only_scenarios) return "it takes only a campaign's scenarios";
    if (target.pipeline->role.checks != nullptr) return "the program has nothing that it checks";
    const char* other = has_custom_call(program) ? "custom operators" : "programs of version 3";
    return "it does not take " + std::string(construct_for_compilers(program).value_or(other));
  }
  if (!target.pipeline->promises.support.takes(program))
    return "the program is outside its profile";
  for (const auto& [applies_to, reason] : target.pipeline->promises.limitations) {
    if (applies_to(program)) return std::string(reason);
  }
  return std::nullopt;
}

}  // namespace stridefuzz
