#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipelines/options.h"
#include "program/program.h"
#include "program/support.h"

// A pipeline is a way to run a program that should give eager's results.
//
// To add one, write its Python in a file here, and give it an entry in table.cpp. The Python
// defines run(observe, program, inputs), which returns observe(f, xs) for whatever stands in for
// the program and its inputs. A worker calls that function, and a repro holds its body, so what ran
// is what is reported. It may also define has_rule(op), for the operators that are worth trying
// alone; why_unavailable(), for a PyTorch that lacks it; why_not_these_options(); and
// rule_tables(), for a finding's file and line; and a set `unjudged`, of reasons for which it has
// left a part of its check out.
//
// No code outside this folder knows a pipeline by name. If it must treat yours in a new way, add a
// field that says why.
namespace stridefuzz {

// What can be seen of a pipeline's work, which decides how a mismatch is blamed.
enum class Exposure : uint8_t {
  steps,    // It swaps single steps for others, so only a step can be wrong.
  nodes,    // Every node, and every step.
  results,  // Only results.
  checks,   // Only results, and what its own checks raise.
};

// What checking one program takes.
enum class Cost : uint8_t {
  cheap,      // Milliseconds.
  moderate,   // Tenths of a second.
  expensive,  // Seconds.
};

// A kind of program that a pipeline does not promise to run as eager does.
struct Limitation {
  bool (*applies_to)(const Program&) = nullptr;
  std::string_view reason;
};

// An error by which a pipeline declines a program on purpose. Any other is a bug.
struct Refusal {
  std::string type;
  std::string phrase;  // For those to which PyTorch gives no type of their own.
  bool covers_subclasses = false;
};
using Refusals = std::vector<Refusal>;

struct Pipeline {
  // How findings speak of it.
  struct Words {
    std::string subject;     // In a title.
    std::string complaint;   // For a title that says more than which kind of difference there is.
    std::string stage;       // What is to blame where no operator's rule is.
    std::string rule_stage;  // What its rule for an operator is called, if one can be watched.
  };

  // What is run for it.
  struct Code {
    std::vector<std::string_view> sources;    // Its Python. One without any runs in the engine.
    std::vector<std::string> keywords;        // Arguments for that Python.
    std::vector<std::string_view> simulator;  // Python that stands in for a missing GPU.
    std::set<CompilerPart> parts;  // Of Inductor, those that it runs. With any, it takes options.
    std::string backend;           // For torch.compile, if that is what runs it.
    std::string exporter;          // Its name, if it is given exported programs.
    std::string_view canary_op;    // Of canary.py. Without one, it is given canary.py's program.
    bool builds_kernels = false;   // With a C++ compiler.
    bool builds_library = false;   // It builds the whole program with a C++ compiler.
    bool is_users = false;         // It is no part of PyTorch.
  };

  // What checking it takes.
  struct Effort {
    // The most programs in one compile, with static sizes and with symbolic ones. 0: no such mode.
    int static_batch = 0;
    int dynamic_batch = 0;
    // With any, a campaign gives it packs, and calls each program on so many further inputs.
    int trials = 0;
    int scenarios = 0;  // Its share of those.
    Cost cost = Cost::cheap;
    int timeout_factor = 1;
    bool is_default = true;
    bool is_only_for_search = false;  // It would tell nothing more of a case or a stored program.
  };

  // What a difference in it tells.
  struct Role {
    Exposure exposure = Exposure::results;
    bool has_values = true;     // If not, it only predicts layouts, on which every tracer relies.
    bool checks_eager = false;  // Where it differs, eager's own kernel is wrong.
    bool is_deployed = false;   // People run their models in it, and do not just debug with it.
    bool changes_only_writes = false;
    bool only_screens = false;  // What it shows counts only if the one that it stands for shows it.
    bool screens_loops = false;  // It runs all of that one but the generator of its kernels.
    bool takes_only_scenarios = false;
    bool has_caches = false;  // A scenario's calls warm them.
    // For a check of custom operators, which runs whenever they are asked for: the calls that it is
    // for.
    bool (*checks)(const Call&) = nullptr;
    bool is_asked_by_author = false;  // Such a check must not reject every call of an operator.
  };

  struct Promises {
    bool runs_backward = true;
    bool holds_buffers = false;    // It keeps a module's buffers from one call to the next.
    bool picks_operators = false;  // Nothing may then rely on the layout of an intermediate.
    bool picks_layouts = false;    // A view of an intermediate keeps only its stride order.
    bool is_functional = false;    // An output does not alias an input that was written to.
    bool keeps_layouts = true;     // If not, it keeps only sizes, dtypes and values.
    double tolerance = 0;          // On top of what rounding explains, relative and absolute.
    Support support;
    std::string_view profile;  // The text of the one that it comes with.
    std::vector<Limitation> limitations;
    Refusals refusals;
  };

  // Other pipelines, by name.
  struct Kin {
    // Those that it is built on, earliest first. What they get wrong is not its own bug.
    std::vector<std::string_view> built_on;
    // Those among `built_on` for which it has rules of its own too.
    std::vector<std::string_view> overrides;
    // PyTorch's backends that run a part of it, the least first.
    std::vector<std::string_view> earlier_backends;
    // Those that can show that eager is the wrong one.
    std::vector<std::string_view> second_opinions;
    // It is a cheaper or simulated form of this one, which gets the blame for what both show.
    std::string_view stands_for;
    std::string witness_backend;  // The cheapest compiler that uses what it does, if any does.
  };

  std::string name;
  Words words;
  Code code;
  Effort effort;
  Role role;
  Promises promises;
  Kin kin;

  bool is_in_engine() const { return code.sources.empty(); }
  bool is_compiler() const { return !code.backend.empty(); }
  // What PyTorch gets wrong on the way to such a one is not its author's to mend.
  bool is_extension() const { return code.is_users || !code.exporter.empty(); }
  bool takes_options() const { return !code.parts.empty(); }
  bool is_simulated_on(std::string_view device) const {
    return !code.simulator.empty() && device == "cpu";
  }
  bool runs_triton_on(std::string_view device) const {
    return code.parts.contains(CompilerPart::triton) || (code.builds_kernels && device != "cpu");
  }
  // Its results are to require a gradient exactly where eager's do.
  bool keeps_autograd() const { return is_compiler() && promises.runs_backward; }
  bool exposes_nodes() const {
    return role.exposure == Exposure::steps || role.exposure == Exposure::nodes;
  }
  // Whether what the other gets wrong shows in this one too.
  bool includes(const Pipeline& other) const {
    return this == &other || kin.stands_for == other.name ||
           std::ranges::count(kin.built_on, other.name) > 0;
  }
};

// Those that --pipeline takes besides backend:NAME and exporter:NAME, earliest in the stack first.
const std::vector<Pipeline>& pipelines();
// Also knows those two, and eager, which is blamed for its own crashes. Null if there is none.
const Pipeline* pipeline_named(std::string_view name);
// The one that is torch.compile with this backend. Null for a name that no id can hold.
const Pipeline* pipeline_for_backend(const std::string& backend);

// A pipeline in one of its modes: with static sizes, or with symbolic ones.
struct Target {
  const Pipeline* pipeline = nullptr;
  bool dynamic = false;

  // Throws std::logic_error for an unknown name.
  static Target of(std::string_view name, bool dynamic = false);
  static Target eager();
  static Target in_engine();
  static Target layout_predictor(bool dynamic = false);  // See Role::has_values.
  static Target eager_checker();                         // See Role::checks_eager.
  static Target default_compiler(bool dynamic = false);

  int batch() const {
    return dynamic ? pipeline->effort.dynamic_batch : pipeline->effort.static_batch;
  }
  bool exists() const { return batch() > 0; }
  bool is_eager() const { return *this == eager(); }
  std::string label() const {
    return pipeline->name + (dynamic && pipeline->effort.static_batch > 0 ? " (dynamic)" : "");
  }
  bool operator==(const Target&) const = default;
};

// What the program has that only torch.compile takes, such as a region, if it has any.
std::optional<std::string_view> construct_for_compilers(const Program& program);
// Whether it is worth sending the program to the pipeline at all.
bool takes_constructs_of(const Program& program, const Target& target);

// Why the pipeline does not promise to run the program as eager does, if it does not.
std::optional<std::string> outside_promise(const Program& program, const Target& target);

}  // namespace stridefuzz
