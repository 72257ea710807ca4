#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipelines/pipeline.h"
#include "program/device.h"
#include "program/json.h"
#include "program/program.h"

// What a pipeline shows of a program. Nothing here is a verdict.
namespace stridefuzz {

enum class Phase : uint8_t { forward, backward };
STRIDEFUZZ_ENUM(Phase, forward, backward)

enum class Role : uint8_t {
  value,     // Each of Program::value_names(), as it was when made.
  input,     // Each input after the run.
  output,    //
  gradient,  // Of each of Program::value_names().
  state,     // After the forward of a case as it is written: its buffers, weights and the like.
  result,    // All that such a case returns, as one tree. It has no TensorFacts.
};
STRIDEFUZZ_ENUM(Role, value, input, output, gradient, state, result)

struct Site {
  Role role = Role::value;
  size_t index = 0;

  auto operator<=>(const Site&) const = default;
};

STRIDEFUZZ_JSON(Geometry, sizes, strides, offset)

struct TensorFacts {
  Geometry geometry;
  std::string dtype;
  bool requires_grad = false;
  // The number of the first tensor with this storage. Outputs are numbered after the inputs.
  size_t alias = 0;
  std::optional<std::array<double, 2>> range;  // Least and greatest element; for eager's values.
  // The rest is known only of PyTorch's own pipelines.
  std::string device;
  bool distinct = false;  // No two elements are equal, but along an expanded dimension.
  bool is_view = false;
  bool written = false;  // Something has written to it in place.
  bool conj = false;
  bool neg = false;
  int64_t storage = 0;  // Elements in its storage.
  // These are told only of a case's inputs.
  bool is_subclass = false;
  std::vector<std::string> among;  // Its elements, as text, if they are few.
};

// A pipeline that hides its nodes, or stops early, has shorter lists than eager.
using FactsByRole = std::map<Role, std::vector<std::optional<TensorFacts>>>;

// A type of its own, since JSON spells some numbers in a way of ours.
struct Numbers : std::vector<double> {
  using vector::vector;
  Numbers(vector numbers) : vector(std::move(numbers)) {}
};

// The worst that has gone into a tensor, in any call that flows into it.
struct Arithmetic {
  double epsilon = 0;  // Of the coarsest dtype. 0 if that is not known.
  int64_t terms = 0;   // The most that one call may have added up.
};

// The elements of a tensor whose values differ. Of a large one, the worst and a sample.
struct Values {
  Numbers eager;
  Numbers traced;
  // From runs in float64: an exact one, then some with noise the size of a rounding error.
  // There are none if those runs failed.
  std::vector<Numbers> references;
  int64_t elements = 0;  // Of the whole tensor.
  Arithmetic arithmetic;
  double largest_beside = 0;  // Without references: the largest element of any tensor in its role.
  // The elements that are taken to follow from a near tie, after further runs in which ties fell
  // otherwise.
  std::set<size_t> turned;
  bool agrees_on_other_data = false;  // Only the native pipeline tries that.
};

// A case's result as text, such as "(Tensor, None)", where the two sides give other ones.
struct Structures {
  std::string eager;
  std::string traced;
  bool is_steady = true;  // Eager gives the same in every run, also under noise.
};

// The type of the error with which a runner answers for a pipeline that its PyTorch lacks.
inline constexpr const char* kLacking = "Lacking";
// The type of the error for a run that needed what the mock GPU does not have.
inline constexpr const char* kBeyondMock = "BeyondMock";

// A place in Python source. A file of PyTorch's own is named from "torch/" on.
struct Place {
  std::string file;
  int64_t line = 0;
  std::string function;

  bool operator==(const Place&) const = default;
};
STRIDEFUZZ_JSON(Place, file, line, function)
STRIDEFUZZ_JSON(Origin, file, line, module)

// The code that stands in for an operator in a pipeline.
struct Rule {
  std::string stage;           // "meta kernel", "decomposition" or "lowering".
  std::optional<Place> place;  // None for one in C++.
};

// A call of a Python function.
struct Frame {
  Place place;
  int operators = 0;           // Those whose registered rule it is.
  int callers = 0;             // The functions in its module that name it.
  std::vector<Frame> callees;  // In its module, and with a result of its shape.
};

// What was seen to run for an operator.
struct RuleTrace {
  std::string table;           // The stage in whose table the function is, if it is in one.
  std::optional<Frame> frame;  // None for a rule in C++.
  std::string functional_op;   // The operator without its out= arguments.
  bool has_decomposition = false;
};

struct Error {
  std::string type;
  std::string message;
  Phase phase = Phase::forward;
  std::optional<size_t> call;
  std::optional<Place> raised_at;
  std::vector<size_t> outputs;     // If it is autograd's for outputs that need no gradient: those.
  std::optional<Origin> origin;    // In a case as it is written.
  std::vector<std::string> bases;  // Of its type.
};

// A dispatcher call below autograd that eager made on a program's behalf.
struct Step {
  std::string op;
  std::string arguments;  // As a program file has them, with operands named x0, x1...
  Phase phase = Phase::forward;
  std::optional<size_t> call;     // The program's call, in the forward phase.
  std::optional<RuleTrace> rule;  // Looked up only where the pipeline's result is not eager's.
  std::string operands_file;      // Saved for a step that differs, if that was asked for.
};

// A write that reaches an element twice, or memory that the same call reads.
struct Race {
  std::string op;
  bool by_index = false;  // As opposed to by overlapping memory.
  bool writes_one_number = false;
  std::set<Site> reaches;  // What it flows into, and the gradients of what flows into it.
};

// How far a tensor moves from one eager run to the next.
struct Drift {
  double distance = 0;     // Of the element that moves most.
  double share = 1;        // The distance as a part of the largest element, up to 1.
  bool is_of_tie = false;  // It moves when a sort or a selection takes equal keys in another order.
};

// A node of a case's graph whose values are not eager's.
struct Divergence {
  std::optional<Origin> origin;
  Drift drift;
  std::string dtype;
  std::optional<std::string> op;  // Of the eager call that gives what the node should.
};

// Something that Inductor does to a program, and can be made to leave out.
struct CompilerStep {
  enum class Kind : uint8_t {
    pattern,
    pass,
    scheduler,
    decision,  // One of those by which the scheduler fuses.
    lowering,
    decomposition,
    construct,  // Of the generated loops, such as a masked load. It cannot be left out.
  };

  Kind kind = Kind::pattern;
  std::string name;
  std::optional<Place> place;
  std::optional<std::string> removed_op;  // Of a pass that has removed calls of only one.

  bool operator==(const CompilerStep& other) const {
    return kind == other.kind && name == other.name;
  }
};
STRIDEFUZZ_ENUM(CompilerStep::Kind, pattern, pass, scheduler, decision, lowering, decomposition,
                construct)
STRIDEFUZZ_JSON(CompilerStep, kind, name, place, removed_op)

// Eager beside the pipeline, under one binding or on one step.
struct Run {
  std::optional<Error> invalid;  // Eager's own error. Nothing else is filled in, but this:
  std::optional<bool> accepts;   // for a program that is to be rejected, whether the pipeline ran.
  // These are looked for where the pipeline's values are not eager's, and the first two in any
  // run of a case file.
  std::map<Site, Drift> drifts;
  bool rerun_raises = false;
  std::vector<Race> races;
  bool nothing_compiled = false;     // Dynamo left all of it to eager.
  bool has_summed_gradient = false;  // That of an expanded input.
  bool skips_backward = false;       // Since the weights were frozen.
  std::optional<Error> error;
  std::optional<Error> survived;  // An earlier one, after which the pipeline could go on.
  FactsByRole eager;
  FactsByRole traced;
  std::map<Site, Values> values;
  std::optional<Structures> structures;
  std::optional<Step> step;
  std::vector<CompilerStep> compiler_steps;  // What Inductor did, if that was asked for.
  // How far the pipeline's outputs are from those that a watched command got.
  std::map<Site, Drift> strays;
  std::vector<std::string> unjudged;         // Why the pipeline has left parts of its check out.
  std::vector<std::string> ops_without_law;  // Whose layouts the native pipeline took from ATen.
  std::string edit;  // The change to the case under which the pipeline ran, in words.
};

// One of Recording::statements. Inputs are named x0, x1... and results v0, v1...
struct RecordedCall {
  std::string op;
  std::vector<std::string> operands;
  std::vector<std::string> results;
  std::optional<Origin> origin;
  std::string form;  // Its arguments, with each tensor's layout and dtype in place of its name.
  bool is_random = false;
  bool has_data_dependent_size = false;
};

// What a case file's program did under one binding, in eager.
struct Recording {
  // Its calls and outputs as a program file has them, with inputs named x0, x1... Empty if they
  // could not be recorded.
  std::string statements;
  // The values are those inputs: its arguments, then tensors that it got elsewhere. The gradients
  // are the tangents, if the file makes its own.
  FactsByRole facts;
  size_t parameters = 0;  // Of the modules that the file defines, those that need a gradient.
  std::string device;
  std::vector<std::string> ops;  // Those that the statements call.
  std::vector<RecordedCall> calls;
  FactsByRole results;  // The values are those of the calls.
  // Those of the case's outputs that the statements give, if not all.
  std::optional<std::vector<size_t>> outputs_recorded;
  std::vector<std::string>
      parameter_names;  // As the calls have them. Empty for one that is unused.
};

// Whose run a worker is in. `ours` is any other work, such as a run in float64.
enum class Side : uint8_t { ours, eager, pipeline };

struct Death {
  enum class How : uint8_t { crash, hang, memory };

  How how = How::crash;
  std::string detail;  // "SIGSEGV"
  Side side = Side::ours;
  Phase phase = Phase::forward;
  std::optional<size_t> call;
};

struct Report {
  std::vector<Run> runs;
  std::optional<Death> death;
  std::string device = "cpu";
};

// Whether eager raised, and for another reason than a kernel that this device lacks.
inline bool has_rejection(const Report& report) {
  return std::ranges::any_of(report.runs, [](const Run& run) {
    return run.invalid && run.invalid->type != "NotImplementedError";
  });
}

// The part of a program that is to be tried step by step.
struct Suspects {
  size_t binding = 0;
  std::vector<size_t> calls;
  bool backward = false;
};

struct GraphCheck;  // local_error.h

// All that the oracle sees of PyTorch.
class Runner {
 public:
  virtual ~Runner() = default;
  // One run for each binding.
  virtual Report run(const Program& program, const Target& target) = 0;
  // One run for each step of the suspects, in which the pipeline is given eager's operands. There
  // are none in a pipeline that is judged whole.
  virtual Report run_steps(const Program& /*program*/, const Target& /*target*/,
                           const Suspects& /*suspects*/) {
    return {};
  }
  // Each run lists Inductor's steps, also those among `steps`, which it leaves out.
  virtual Report run_without(const std::vector<CompilerStep>& /*steps*/, const Program& /*program*/,
                             const Target& /*target*/) {
    return {};
  }
  // Each graph and kernel of the program on its own inputs.
  virtual std::vector<GraphCheck> measure(const Program& program, const Target& target);
  // Whether the target runs on a GPU, and eager raises on the CPU. A GPU has no such error for an
  // index that is out of range: a kernel asserts, which costs the worker.
  virtual bool is_rejected_by_cpu(const Program& /*program*/, const Target& /*target*/) {
    return false;
  }
};

}  // namespace stridefuzz
