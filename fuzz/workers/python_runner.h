#pragma once

#include <filesystem>
#include <memory>
#include <set>

#include "fuzz/os/scratch.h"
#include "fuzz/workers/code_reached.h"
#include "fuzz/workers/pack.h"
#include "fuzz/workers/worker.h"
#include "oracle/compare/local_error.h"
#include "oracle/repro/repro.h"
#include "oracle/scenarios/judge.h"
#include "pipelines/source.h"

namespace stridefuzz {

// What a release of PyTorch does not have.
struct Lacks {
  std::map<std::string, std::string> targets;  // By label: why not.
  std::set<std::string> ops;                   // Of those in the operator table.
  std::vector<std::string> abilities;          // Of ours, since a private API is not there.
};

// What a case does besides computing tensors from tensors.
struct CaseTraits {
  bool is_model = false;  // It has parameters.
  bool is_random = false;
  bool has_objects = false;  // Among its arguments or results; or it is called in a context.
  bool has_wrapper = false;  // A tensor subclass that holds other tensors.
  bool changes_state = false;
  bool changes_only_buffers = false;
  bool has_harness = false;
};
STRIDEFUZZ_JSON(CaseTraits, is_model, is_random, has_objects, has_wrapper, changes_state,
                changes_only_buffers, has_harness)

struct CaseFile {
  std::string source;   // Without its main part.
  std::string prelude;  // Without its functions too.
  std::string harness;  // To be added to the source, where a repro needs it.
  std::vector<Recording> recordings;
  std::vector<Recording> with_constructs;  // Recordings that keep its regions, or none.
  CaseTraits traits;
};

// A way to change a case at one place. python/stridefuzz/_worker/locating/edits.py has the ways.
struct Edit {
  Origin origin;
  std::string way;
};
STRIDEFUZZ_JSON(Edit, origin, way)

// The patterns that Inductor, or a user's code, has registered.
struct RegisteredPatterns {
  struct Recorded {
    std::string name;
    std::vector<Recording> recordings;
  };

  std::set<std::string> names;
  std::vector<Recorded> recorded;     // From the functions that they were traced from.
  std::vector<Json> written;          // From their trees. Each is to be a CompilerPattern.
  std::vector<std::string> left_out;  // Those of a user's that could not be run, with their errors.
  std::string failure;                // Why there are none.
};
STRIDEFUZZ_JSON(RegisteredPatterns::Recorded, name, recordings)
STRIDEFUZZ_JSON(RegisteredPatterns, names, recorded, written, left_out, failure)

// Runs programs in a warm worker in the user's PyTorch.
class PythonRunner final : public Runner {
 public:
  // Starts the worker, without waiting for it.
  explicit PythonRunner(Setup setup);

  // Throws EnvironmentError if the worker does not start, and NoDevice.
  Environment environment();
  // It is replaced now and then, between programs.
  Worker& worker() { return *worker_; }
  // Whether only one process at a time can use it.
  bool is_gpu_exclusive() { return worker_->greeting().at("is_exclusive"); }
  // Of the setup's targets. Throws UsageError for an unknown backend or option.
  Lacks lacks();
  // Empty if this PyTorch has it.
  const std::string& why_lacking(const Target& target);
  // Why this PyTorch lacks one of the options. Empty if it has them all.
  std::string why_lacking(const CompilerOptions& options);

  // Before a pipeline's first program, these throw EnvironmentError unless it shows the mismatch
  // of a canary.
  Report run(const Program& program, const Target& target) override;
  Report run_steps(const Program& program, const Target& target, const Suspects& suspects) override;

  std::vector<GraphCheck> measure(const Program& program, const Target& target) override;
  // A death costs only its own member's trials.
  std::vector<MemberReport> run_pack(std::span<const PackMember> members, const Target& target,
                                     const SettledSites& settled_by);

  ScenarioVerdict judge(const Scenario& scenario, const Target& target);

  bool is_rejected_by_cpu(const Program& program, const Target& target) override;

  Report run_without(const std::vector<CompilerStep>& steps, const Program& program,
                     const Target& target) override;

  // Runs the file in a new process, in which later programs run too, with its custom operators.
  // Throws UsageError for an error in the file, or if a confined one reaches beyond its process.
  CaseFile open_case(const std::filesystem::path& path, bool is_confined = false);
  // Runs the open case as it is written. `addition` is further source for it.
  // There are no runs if the edit cannot be made.
  Report run_case(const Program& outline, const std::string& addition, const Target& target,
                  const CaseUse& use, const std::optional<Edit>& edit = {});
  // Measures each graph and kernel of the open case on its own inputs.
  std::vector<GraphCheck> measure_case(const Program& outline, const Target& target,
                                       const CaseUse& use, const std::optional<Edit>& edit);
  // In the order in which they run, the nodes at which the backend departs from Dynamo's graph, or
  // with no backend, that graph from eager.
  std::vector<Divergence> follow_case(size_t binding, const std::string& backend);

  // Runs the open case step by step, under its first binding. Operands that matter are saved in
  // `folder`.
  Report run_case_steps(const Program& outline, const std::string& addition, const Target& target,
                        const std::filesystem::path& folder);

  // Whether the repro, in a fresh process, finds its bug there. Nothing if it cannot tell.
  // A ShortScript comes with its `failing_line`.
  std::optional<bool> run_repro(const std::filesystem::path& repro, const Target& target,
                                bool generates_code = true,
                                std::optional<size_t> failing_line = {});
  // What the last one has printed.
  const std::string& repro_log() const { return repro_log_; }

  // The first of the statements that, in place of the call, leaves the program as it is in eager.
  std::optional<size_t> first_alike(const Program& program, const Spellings& spellings, size_t call,
                                    const std::vector<std::string>& statements, bool is_fatal);

  const std::string& collect_env();
  // Has the next program run in a new process.
  void forget() { worker_->retire(); }

  // What a compiler turns the operator into, if that is written in Python.
  std::optional<Rule> rule_for(const std::string& op, const Target& target);

  // Since the last call. Workers watch for it from the first call on.
  CodeReached code_reached();
  CodeCensus code_census(const std::optional<std::vector<std::string>>& files = {});
  // By operator: the branches in Inductor's rule for it.
  std::map<std::string, int> branches();
  RegisteredPatterns patterns();
  // Only those that the setup's imports and backends register.
  RegisteredPatterns users_patterns();

  // Calls a handler of python/stridefuzz/_worker/serving/handlers.py with keyword arguments.
  std::variant<Json, Death> inquire(std::string_view handler,
                                    const Json& arguments = Json::object(),
                                    std::optional<std::chrono::milliseconds> timeout = {},
                                    const std::function<void(const Json&)>& hear = {});
  // Calls a handler, and throws EnvironmentError if the worker dies.
  Json reply_to(std::string_view handler, const Json& arguments = Json::object());

 private:
  struct Request {
    std::string source;
    Target target;
    bool backward = false;
    SourceOptions options;
    std::optional<Suspects> suspects;
    std::string operands_folder;
    bool is_canary = false;  // The program is that of canary.py.
    std::optional<std::vector<CompilerStep>> left_out;
    bool is_to_be_rejected = false;
    std::optional<Edit> edit;

    bool is_frozen() const { return options.freezes && target.pipeline->takes_options(); }
  };

  void start_worker();
  void run_canary(const Target& target);
  const std::vector<std::string>& source_of(const Target& target, SourceOptions options);
  std::string objection(const char* question, const Target& target, const CompilerOptions& options);
  Request request_for(const Program& program, const Target& target);
  Request request_for(const Program& program, const Target& target, const std::string& device);
  std::string device() { return tensor_device(environment().device); }
  // Starts a new worker if it is time. A report if this PyTorch cannot run the request.
  std::optional<Report> refusal_of(const Request& request);
  // What a request has whether it is alone or in a pack.
  Json json_of(const Request& request);
  std::vector<GraphCheck> measures_of(const Request& request);
  void complete(Report& report, const Request& request);
  Report ask(const Request& request);

  Setup setup_;
  Scratch scratch_;
  std::unique_ptr<Worker> worker_;
  std::map<std::string, std::string> why_lacking_;  // By label, or by NAME=VALUE.
  std::set<const Pipeline*> passed_canary_;
  std::map<std::string, std::vector<std::string>> sources_;  // Filling a template takes long.
  std::filesystem::path case_path_;
  CaseFile case_;
  std::string repro_log_;
  std::optional<std::string> collect_env_;
  bool watches_code_ = false;
  bool knows_operators_ = false;
};

}  // namespace stridefuzz
