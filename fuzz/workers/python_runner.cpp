#include "fuzz/workers/python_runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/gpus.h"
#include "fuzz/os/paths.h"
#include "generators/op_table.h"
#include "pipelines/arbiters.h"
#include "program/operators.h"
#include "program/python.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostSourcesKept = 200;

// python/stridefuzz/_worker/running/canary.py defines the operators.
Program canary_for(const Pipeline& pipeline) {
  const bool trains = pipeline.role.checks != nullptr && pipeline.promises.runs_backward;
  return parse_program(fmt::format(
      "stridefuzz program 1\ninput x: float32[2, 3] order=[1, 0]{}\n"
      "y = stridefuzz.{}.default(x)\noutput y{}\n",
      trains ? " requires_grad" : "", pipeline.code.canary_op, trains ? " tangent" : ""));
}

Json call_of(std::string_view handler, const Json& arguments) {
  return {{"ask", handler}, {"with", arguments}};
}

std::chrono::milliseconds time_to_compile(const Limits& limits) {
  return limits.timeout * Target::default_compiler().pipeline->effort.timeout_factor;
}

// Gives an empty T if the worker has died.
template <typename T>
T reply_or_empty(const std::variant<Json, Death>& answer) {
  const auto* reply = std::get_if<Json>(&answer);
  return reply != nullptr ? reply->get<T>() : T{};
}

RegisteredPatterns patterns_in(const std::variant<Json, Death>& answer) {
  if (const auto* death = std::get_if<Death>(&answer)) return {.failure = death->detail};
  return std::get<Json>(answer);
}

// A compiler that cannot write its files has no bug.
void refuse_full_disk(const Report& report) {
  for (const Run& run : report.runs) {
    for (const char* sign : {"No space left on device", "Disk quota exceeded"}) {
      if (run.error && run.error->message.find(sign) != std::string::npos) {
        throw EnvironmentError(fmt::format("cannot write temporary files: {}; set TMPDIR", sign));
      }
    }
  }
}

// Removes the file. A traceback ends with what matters.
std::string take_end_of(const std::filesystem::path& log) {
  constexpr std::streamoff kMostBytes = 12'000;
  std::ifstream file(log, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, std::streamoff(file.tellg()) - kMostBytes));
  std::filesystem::remove(log);
  return {std::istreambuf_iterator<char>(file), {}};
}

// What programs may use of `torch` besides its operators.
std::vector<std::string> attributes_used() {
  std::vector<std::string> names{attribute_of(DType::uint16), attribute_of(DType::float8_e4m3fn)};
  for (const RegionInfo& region : region_table()) names.emplace_back(region.callee);
  return names;
}

}  // namespace

PythonRunner::PythonRunner(Setup setup) : setup_(std::move(setup)) { start_worker(); }

void PythonRunner::start_worker() {
  worker_.reset();
  scratch_.trim();
  Command command{setup_.python, python_launcher(), "worker", setup_.device};
  command.insert(command.end(), setup_.imports.begin(), setup_.imports.end());
  if (!setup_.patch.empty()) command.push_back(setup_.patch);
  Variables variables = scratch_.variables(setup_.device);
  if (setup_.device == kMockDevice) variables.merge(variables_for_mock_gpu());
  variables.insert(setup_.variables.begin(), setup_.variables.end());
  worker_ = std::make_unique<Worker>(command, variables, setup_.limits);
}

std::variant<Json, Death> PythonRunner::inquire(std::string_view handler, const Json& arguments,
                                                std::optional<std::chrono::milliseconds> timeout,
                                                const std::function<void(const Json&)>& hear) {
  return worker_->ask(call_of(handler, arguments), timeout, hear);
}

Json PythonRunner::reply_to(std::string_view handler, const Json& arguments) {
  // A handler may compile: Inductor builds a program to probe each kind of vector instruction.
  auto answer = inquire(handler, arguments, time_to_compile(setup_.limits));
  if (const auto* death = std::get_if<Death>(&answer)) {
    throw EnvironmentError("the worker died: " + death->detail);
  }
  return std::get<Json>(std::move(answer));
}

Environment PythonRunner::environment() {
  const Json& greeting = worker_->greeting();
  if (const std::string error = greeting.at("import_error"); !error.empty()) {
    throw UsageError(error);
  }
  if (!std::exchange(knows_operators_, true)) learn_operators(greeting.at("operators").dump());
  const std::string version = greeting.at("torch");
  const std::string found = greeting.at("device");
  if (is_cuda(setup_.device) && !is_cuda(found)) {
    throw NoDevice(fmt::format("--device {}: PyTorch {} in {} sees no CUDA device: {}",
                               setup_.device, version, setup_.python,
                               greeting.at("why_no_cuda").get<std::string>()));
  }
  const bool follows_case = !is_cuda(setup_.device) && !case_.recordings.empty();
  return {version,
          follows_case && case_.recordings[0].device == "cpu" ? "cpu" : found,
          setup_.limits.timeout,
          setup_.limits.memory_mb,
          case_.prelude,
          greeting.at("imports"),
          greeting.at("versions"),
          greeting.at("surroundings"),
          own_folder() / "python"};
}

const std::string& PythonRunner::why_lacking(const Target& target) {
  if (const auto told = why_lacking_.find(target.label()); told != why_lacking_.end()) {
    return told->second;
  }
  const bool is_idle = target.pipeline->role.checks_eager && environment().device == kMockDevice;
  return why_lacking_[target.label()] = is_idle ? "it compares values, and the mock GPU has none"
                                                : objection("why_unavailable", target, {});
}

std::string PythonRunner::why_lacking(const CompilerOptions& options) {
  for (const auto& option : options) {
    const std::string text = to_text(CompilerOptions{option});
    if (!why_lacking_.contains(text)) {
      why_lacking_[text] =
          of_pytorch({option}).empty()
              ? why_not_own_option(option, environment().device)
              : objection("why_not_these_options", Target::default_compiler(), {option});
    }
    if (const std::string& why = why_lacking_.at(text); !why.empty())
      return fmt::format("option {}: {}", text, why);
  }
  return "";
}

std::string PythonRunner::objection(const char* question, const Target& target,
                                    const CompilerOptions& options) {
  const bool is_users_choice = overridden(setup_.options, options) == setup_.options;
  const auto& modules =
      source_of(target, {.inquiry = true,
                         .compiler = options,
                         .trusts_strings = is_users_choice || setup_.trusts_merged});
  return reply_to("objection", {{"question", question}, {"modules", modules}});
}

Lacks PythonRunner::lacks() {
  environment();
  Lacks lacks{
      .ops = reply_to("missing_names", {{"ops", op_names()}, {"attributes", attributes_used()}})};
  const auto runs_inductor = [](const Target& x) { return x.pipeline->takes_options(); };
  const auto builds_kernels = [&](const Target& x) {
    return x.pipeline->code.builds_kernels && device() == "cpu";
  };
  lacks.abilities = reply_to(
      "lost_abilities", {{"runs_inductor", std::ranges::any_of(setup_.targets, runs_inductor)},
                         {"builds_kernels", std::ranges::any_of(setup_.targets, builds_kernels)}});
  if (const std::string why = why_lacking(setup_.options); !why.empty())
    throw UsageError("--" + why);
  for (const Target& target : setup_.targets) {
    const std::string& why = why_lacking(target);
    if (why.empty()) continue;
    if (target.pipeline->code.is_users) {
      const Pipeline& pipeline = *target.pipeline;
      const bool lacks_only_mode = target.dynamic && why_lacking(Target{&pipeline}).empty();
      if (!lacks_only_mode)
        throw UsageError(fmt::format("unknown {} '{}'; {}", pipeline.words.stage,
                                     pipeline.code.backend + pipeline.code.exporter, why));
    }
    lacks.targets[target.label()] = why;
  }
  return lacks;
}

void PythonRunner::run_canary(const Target& target) {
  if (target.is_eager() || is_arbiter(target) || !passed_canary_.insert(target.pipeline).second)
    return;
  const Request request =
      !target.pipeline->code.canary_op.empty()
          ? request_for(canary_for(*target.pipeline), target)
          : Request{.source = fmt::format("make_inputs = inputs_on('{}')", device()),
                    .target = target,
                    .is_canary = true};
  const std::optional<std::string> why = why_canary_missed(ask(request), target);
  if (!why) return;
  const bool is_simulated = target.pipeline->is_simulated_on(environment().device);
  if (!is_simulated && !target.pipeline->role.screens_loops) throw EnvironmentError(*why);
  // It rests on private names, and a release that changes one is not to cost a user the night.
  for (const bool dynamic : {false, true}) {
    why_lacking_[Target{target.pipeline, dynamic}.label()] =
        (is_simulated ? "the simulator fails here: " : "it fails here: ") + *why;
  }
}

const std::vector<std::string>& PythonRunner::source_of(const Target& target,
                                                        SourceOptions options) {
  options.device = device();
  if (sources_.size() > kMostSourcesKept) sources_.clear();
  const auto [source, is_new] = sources_.try_emplace(
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", target.label(), options.one_binding,
                  options.is_case_file, options.captures, options.is_seeded, options.inquiry,
                  options.device, to_text(options.compiler), options.keywords, options.freezes,
                  options.weights, options.keeps_state, options.varying_sizes));
  if (is_new) source->second = source_for_worker(target, options);
  return source->second;
}

PythonRunner::Request PythonRunner::request_for(const Program& program, const Target& target) {
  return request_for(program, target, device());
}

PythonRunner::Request PythonRunner::request_for(const Program& program, const Target& target,
                                                const std::string& device) {
  return {.source = to_python(program, device) + define_recorded_program(program, device),
          .target = target,
          .backward = program.has_backward(),
          .options = source_options_for(program),
          .is_to_be_rejected = has_mark(program, &Marks::rejected)};
}

Report PythonRunner::run(const Program& program, const Target& target) {
  return ask(request_for(program, target));
}

bool PythonRunner::is_rejected_by_cpu(const Program& program, const Target& /*target*/) {
  if (!is_cuda(device())) return false;
  Request request = request_for(program, Target::eager(), "cpu");
  request.is_to_be_rejected = false;
  return has_rejection(ask(request));
}

Report PythonRunner::run_without(const std::vector<CompilerStep>& steps, const Program& program,
                                 const Target& target) {
  Request request = request_for(program, target);
  request.left_out = steps;
  return ask(request);
}

Report PythonRunner::run_steps(const Program& program, const Target& target,
                               const Suspects& suspects) {
  return ask({to_python(program, device()), target, suspects.backward, {}, suspects});
}

static SourceOptions options_for_case(const Program& outline, const CaseUse& use) {
  return {.one_binding = outline.bindings.size() == 1,
          .is_case_file = true,
          .compiler = outline.options,
          .is_seeded = use.is_random,
          .freezes = use.freezes,
          .keeps_state = use.changes_only_buffers,
          .keywords = use.keywords};
}

std::vector<GraphCheck> PythonRunner::measures_of(const Request& request) {
  const auto answer = inquire("measure",
                              {{"source", request.source},
                               {"file", case_path_.string()},
                               {"modules", source_of(request.target, request.options)},
                               {"screen", LocalScreen()},
                               {"joins_kernels", case_path_.empty()},
                               {"edit", request.edit}},
                              time_to_compile(setup_.limits));
  const auto* death = std::get_if<Death>(&answer);
  if (death == nullptr) return std::get<Json>(answer);
  return {{.graph = "all",
           .measures = {{.exemption = Exemption::unchecked,
                         .why_not = "the worker died: " + death->detail}}}};
}

std::vector<GraphCheck> PythonRunner::measure(const Program& program, const Target& target) {
  return environment().device == kMockDevice ? std::vector<GraphCheck>()
                                             : measures_of(request_for(program, target));
}

std::vector<GraphCheck> PythonRunner::measure_case(const Program& outline, const Target& target,
                                                   const CaseUse& use,
                                                   const std::optional<Edit>& edit) {
  return measures_of({.target = target, .options = options_for_case(outline, use), .edit = edit});
}

Report PythonRunner::run_case(const Program& outline, const std::string& addition,
                              const Target& target, const CaseUse& use,
                              const std::optional<Edit>& edit) {
  Request request{addition, target, outline.has_backward()};
  request.options = options_for_case(outline, use);
  request.edit = edit;
  return ask(request);
}

std::vector<Divergence> PythonRunner::follow_case(size_t binding, const std::string& backend) {
  return reply_or_empty<std::vector<Divergence>>(inquire(
      "follow_case", {{"path", case_path_.string()}, {"binding", binding}, {"backend", backend}},
      time_to_compile(setup_.limits)));
}

Report PythonRunner::run_case_steps(const Program& outline, const std::string& addition,
                                    const Target& target, const std::filesystem::path& folder) {
  return ask({addition, target, outline.has_backward(), {}, Suspects{}, folder.string()});
}

std::optional<Report> PythonRunner::refusal_of(const Request& request) {
  const Target& target = request.target;
  if (worker_->needs_recycling()) start_worker();
  if (why_lacking(target).empty()) run_canary(target);
  std::string why = why_lacking(target);
  if (why.empty() && target.pipeline->takes_options()) why = why_lacking(request.options.compiler);
  if (why.empty()) return std::nullopt;
  return Report{{Run{.error = Error{kLacking, why}}}};
}

Json PythonRunner::json_of(const Request& request) {
  const Pipeline& pipeline = *request.target.pipeline;
  return {{"source", request.source},
          {"backward", request.backward && pipeline.promises.runs_backward && !request.is_frozen()},
          {"is_to_be_rejected", request.is_to_be_rejected},
          {"pipeline",
           {{"modules", source_of(request.target, request.options)},
            {"exposes_nodes", pipeline.exposes_nodes()},
            {"has_values", pipeline.role.has_values},
            {"is_compiler", pipeline.is_compiler()},
            {"shows_rules", !pipeline.words.rule_stage.empty()}}}};
}

void PythonRunner::complete(Report& report, const Request& request) {
  refuse_full_disk(report);
  for (Run& run : report.runs) run.skips_backward = request.backward && request.is_frozen();
  report.device = environment().device;
}

Report PythonRunner::ask(const Request& request) {
  const Target& target = request.target;
  const Pipeline& pipeline = *target.pipeline;
  if (const std::optional<Report> refusal = refusal_of(request)) return *refusal;
  Json json = json_of(request);
  json.update({{"file", case_path_.string()},
               {"is_canary", request.is_canary},
               {"name", pipeline.name},
               // A user's case is built as the user's own run would build it.
               {"joins_kernels", pipeline.code.builds_kernels && case_path_.empty() &&
                                     !is_on(request.options.compiler, kOptimisesKernels)},
               {"watches_code", watches_code_},
               {"runs_inductor", pipeline.takes_options()},
               {"left_out", request.left_out},
               {"edit", request.edit},
               {"screen", screen_for(target, device())},
               // Eager is asked for what it shows, and a case is told whether it repeats.
               {"brief", !target.is_eager() && case_path_.empty()},
               {"steps", nullptr}});
  if (request.suspects) {
    json["steps"] = {{"binding", request.suspects->binding},
                     {"calls", request.suspects->calls},
                     {"folder", request.operands_folder}};
  }
  const auto timeout = setup_.limits.timeout * pipeline.effort.timeout_factor;
  Report report = worker_->run(call_of("compare", json), timeout);
  if (report.death && report.death->side == Side::ours) {
    // The run in float64 needs more memory, and may meet a bug of its own.
    json["screen"]["runs_our_own"] = false;
    report = worker_->run(call_of("compare", json), timeout);
  }
  complete(report, request);
  return report;
}

CaseFile PythonRunner::open_case(const std::filesystem::path& path, bool is_confined) {
  environment();
  if (!case_path_.empty()) worker_->retire();
  case_path_ = std::filesystem::absolute(path);
  const auto answer =
      inquire("import_case", {{"path", case_path_.string()}, {"is_confined", is_confined}});
  if (const auto* death = std::get_if<Death>(&answer)) {
    throw UsageError(
        fmt::format("{}: in eager mode, it ends the worker: {}", path.string(), death->detail));
  }
  const Json& reply = std::get<Json>(answer);
  if (reply.contains("error")) {
    throw UsageError(path.string() + ":" + reply.at("error").get<std::string>());
  }
  learn_operators(reply.at("operators").dump());
  return case_ = {reply.at("source"),     reply.at("prelude"),         reply.at("harness"),
                  reply.at("recordings"), reply.at("with_constructs"), reply.at("traits")};
}

std::optional<bool> PythonRunner::run_repro(const std::filesystem::path& repro,
                                            const Target& target, bool generates_code,
                                            std::optional<size_t> failing_line) {
  // The repro of a hang waits for the timeout itself.
  const auto time = std::chrono::ceil<std::chrono::seconds>(
      setup_.limits.timeout * target.pipeline->effort.timeout_factor + std::chrono::minutes(1));
  // Importing the compiler may start CUDA, after which a process cannot fork.
  const bool prepares = target.pipeline->is_compiler() && worker_->greeting().at("device") == "cpu";
  const std::filesystem::path log = scratch_.file("repro.log");
  // A new one holds no context until it runs a program.
  if (is_gpu_exclusive()) worker_->retire();
  const Json arguments{
      {"path", std::filesystem::absolute(repro).string()},
      {"seconds", time.count()},
      {"log", log.string()},
      {"failing_line", failing_line},
      {"imports_compiler", prepares},
      {"probes_cpu", prepares && generates_code && target.pipeline->code.builds_kernels}};
  for (int tries = 0; tries < 2; ++tries) {
    const auto answer = inquire("confirm", arguments, time + setup_.limits.timeout);
    repro_log_ = boost::replace_all_copy(take_end_of(log),
                                         std::filesystem::absolute(repro).string(), "repro.py");
    const auto* reply = std::get_if<Json>(&answer);
    if (reply != nullptr && !reply->is_string()) return reply->get<std::optional<bool>>();
    worker_->retire();  // It or its fork server was killed. A new one has a new server.
  }
  return std::nullopt;
}

std::optional<size_t> PythonRunner::first_alike(const Program& program, const Spellings& spellings,
                                                size_t call,
                                                const std::vector<std::string>& statements,
                                                bool is_fatal) {
  std::vector<std::string> sources;
  for (const std::string& statement : statements) {
    Spellings with_it = spellings;
    with_it[call] = statement;
    sources.push_back(to_python(program, device(), with_it));
  }
  const auto ask_about = [&](const std::string& own, const std::vector<std::string>& others) {
    return inquire("first_alike",
                   {{"source", own}, {"others", others}, {"file", case_path_.string()}});
  };
  for (size_t i = 0; i < sources.size() && is_fatal; ++i) {
    if (std::holds_alternative<Death>(ask_about(sources[i], {}))) return i;
  }
  if (is_fatal) return std::nullopt;
  return reply_or_empty<std::optional<size_t>>(ask_about(to_python(program, device()), sources));
}

const std::string& PythonRunner::collect_env() {
  if (!collect_env_) collect_env_ = reply_or_empty<std::string>(inquire("collect_env"));
  return *collect_env_;
}

CodeReached PythonRunner::code_reached() {
  watches_code_ = true;
  return reply_or_empty<CodeReached>(inquire("reached"));
}

CodeCensus PythonRunner::code_census(const std::optional<std::vector<std::string>>& files) {
  return reply_to("census", {{"only", files}});
}

std::map<std::string, int> PythonRunner::branches() {
  return reply_or_empty<std::map<std::string, int>>(
      inquire("branches", Json::object(), time_to_compile(setup_.limits)));
}

RegisteredPatterns PythonRunner::patterns() {
  worker_->retire();  // They are registered once in a process, and that has to be watched.
  return patterns_in(inquire("patterns", {{"device", device()}}, time_to_compile(setup_.limits)));
}

RegisteredPatterns PythonRunner::users_patterns() {
  std::set<std::string> backends;
  for (const Target& target : setup_.targets) {
    if (target.pipeline->code.is_users && target.pipeline->is_compiler())
      backends.insert(target.pipeline->code.backend);
  }
  return patterns_in(inquire("users_patterns", {{"backends", backends}, {"device", device()}},
                             time_to_compile(setup_.limits)));
}

std::optional<Rule> PythonRunner::rule_for(const std::string& op, const Target& target) {
  return reply_or_empty<std::optional<Rule>>(
      inquire("find_rule", {{"op", op}, {"modules", source_of(target, {.inquiry = true})}}));
}

}  // namespace stridefuzz
