#include "fuzz/sources/custom_operators.h"

#include <fmt/ranges.h>

#include "fuzz/os/errors.h"
#include "fuzz/sources/sources.h"
#include "fuzz/workers/worker_evaluator.h"
#include "generators/examples.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "oracle/blame/stand_in.h"
#include "program/digest.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Each try is of a few dozen calls.
constexpr int kMostTries = 100;
constexpr int kCallsWanted = 6;
constexpr int kMostDeaths = 12;
constexpr size_t kDeathsKept = 2;

struct Example {
  std::string op;
  std::string statement;  // With operands named x0, x1... and results v0, v1...
  Operands operands;
  std::vector<Numbers> values;  // Of each operand, if they are to be kept.
};
STRIDEFUZZ_JSON(Example, op, statement, operands, values)

Program program_of(const Example& example) {
  Program inputs;
  for (size_t i = 0; i < example.operands.size(); ++i) {
    std::optional<Input> input =
        stand_in(inputs, fmt::format("x{}", i), {{{Role::value, example.operands}}}, i,
                 Fidelity::arrangement);
    if (!input) throw ParseError("programs have no " + example.operands[i]->dtype);
    for (const double x : example.values[i])
      input->values.push_back(is_floating(input->dtype) ? Arg(x) : Arg(static_cast<int64_t>(x)));
    if (!input->values.empty()) {
      input->below.reset();
      input->positive = input->distinct = false;
      lay_out(*input, std::get<Arrangement>(input->layout));
    }
    inputs.inputs.push_back(*input);
  }
  // Every call is kept alive by a tensor.
  const bool only_writes = has_trait(example.op, OpTrait::returns_nothing);
  return parse_program(fmt::format("{}{}\n{}output v0\n", to_text(inputs), example.statement,
                                   only_writes ? "copy = aten.clone.default(x0)\n" : ""));
}

// In turn: what most kernels take, other dtypes, wide sizes, and anything.
Policy policy_for_try(int number, const Support& support) {
  Policy policy{.view_percent = 0,
                .backward_percent = 0,
                .alias_percent = 0,
                .marks_percent = 0,
                .empty_percent = 0,
                .size_one_percent = 4,
                .support = support};
  even_out_dtypes(policy);
  if (number % 4 == 0) policy.dtypes = {{DType::float32, 1}};
  if (number % 4 == 2) policy.wide_percent = 50;
  if (number % 4 != 3) policy.layouts = {{LayoutClass::contiguous, 1}};
  return policy;
}

void probe(CustomOperators& custom, const std::string& op, Workers& workers, const Support& support,
           uint64_t seed, Clock::time_point deadline) {
  WorkerEvaluator evaluator(workers.python().worker(), workers.python().environment().device);
  std::vector<Program> taken;
  std::vector<Program> fatal;
  int tries = 0;
  for (; tries < kMostTries && std::ssize(taken) < kCallsWanted &&
         std::ssize(fatal) < kMostDeaths && (tries == 0 || Clock::now() < deadline);
       ++tries) {
    SeededChoices choices(seed ^ digest_of(op), tries);
    try {
      if (auto call = lone_call(op, choices, evaluator, policy_for_try(tries, support)))
        taken.push_back(*call);
    } catch (const EagerDied& died) {
      fatal.push_back(died.program);
      if (died.death.how != Death::How::crash) break;  // Each would cost a timeout.
    }
  }
  fatal.resize(std::min(fatal.size(), kDeathsKept));
  std::ranges::move(fatal, std::back_inserter(custom.fatal));
  if (taken.empty()) {
    const std::string complaint = evaluator.usual_complaint(op);
    custom.uncalled[op] = complaint.empty()
                              ? "no arguments were drawn that give finite results of a modest size"
                              : "eager mostly says " + complaint;
  }
  // What was hard to find is better mutated than drawn again.
  for (const Program& call : tries > 2 * std::ssize(taken) ? taken : std::vector<Program>())
    custom.examples.push_back({.name = op, .program = call, .is_example = true});
}

std::vector<std::string> loaded_ops(Workers& workers, const std::vector<std::string>& names) {
  std::set<std::string> spaces;
  for (const std::string& name : names) spaces.insert(name.substr(0, name.find_first_of(".:")));
  std::vector<std::string> ops =
      learn_schemas(workers.python().reply_to("schemas", {{"namespaces", spaces}}).dump());
  for (const std::string& name : names) {
    if (std::ranges::any_of(ops, [&](const std::string& op) { return names_op(name, op); }))
      continue;
    throw UsageError(fmt::format("unknown operator '{}'; {}", name,
                                 ops.empty() ? "no --import defines that namespace"
                                             : fmt::format("there are {}", fmt::join(ops, ", "))));
  }
  std::erase_if(ops, [&](const std::string& op) { return !is_named(op, names); });
  return ops;
}

// Why programs may not call it, if so.
std::optional<std::string> objection_to(const std::string& op) {
  const auto violation = validate({.calls = {{{"y"}, op}}, .outputs = {{"y"}}});
  return violation ? std::optional(violation->cause) : std::nullopt;
}

}  // namespace

bool names_custom_op(const std::string& name) {
  return name.find_first_of(".:") != std::string::npos && !name.starts_with("aten.") &&
         !name.starts_with("aten:") && ops_matching(name.substr(0, name.find('.'))).empty();
}

Policy CustomOperators::added_to(Policy policy) const {
  if (ops.empty()) return policy;
  policy.ops.insert(policy.ops.end(), ops.begin(), ops.end());
  policy.missing_ops.insert(undrawn.begin(), undrawn.end());
  // A kernel often has code of its own for each dtype, and fake kernels forget that.
  for (auto& [dtype, weight] : policy.dtypes) weight = std::min(weight, 25);
  return policy;
}

std::vector<CompilerPattern> examples_of(const Json& recorded) {
  std::vector<CompilerPattern> examples;
  for (const Example example : recorded) {
    try {
      examples.push_back({.name = example.op, .program = program_of(example), .is_example = true});
    } catch (const ParseError& error) {
      throw UsageError(fmt::format("an example of {} is of no use: {}", example.op,
                                   error.cause.empty() ? error.what() : error.cause));
    }
  }
  return examples;
}

CustomOperators learn_custom_operators(Workers& workers, const std::vector<std::string>& names,
                                       std::vector<CompilerPattern> examples, const Policy& policy,
                                       uint64_t seed,
                                       std::optional<std::chrono::milliseconds> time) {
  std::vector<std::string> own;
  std::ranges::copy_if(names, std::back_inserter(own), names_custom_op);
  if (own.empty()) return {};
  CustomOperators custom{loaded_ops(workers, own)};
  add_custom_ops(custom.ops);
  const Json registered = workers.python().reply_to("registered_examples");
  if (registered.contains("error")) throw UsageError(registered.at("error").get<std::string>());
  std::ranges::move(examples_of(registered.at("examples")), std::back_inserter(examples));
  for (const std::string& op : custom.ops) {
    if (std::ranges::count(examples, op, &CompilerPattern::name) > 0) {
      std::ranges::copy_if(examples, std::back_inserter(custom.examples),
                           [&](const CompilerPattern& x) { return x.name == op; });
      custom.undrawn.insert(op);
    } else if (const std::string why = objection_to(op).value_or(schema_of(op)->obstacle);
               !why.empty()) {
      custom.uncalled[op] = why;
    } else {
      probe(custom, op, workers, policy.support, seed,
            time ? Clock::now() + *time / 3 / std::ssize(custom.ops) : Clock::time_point::max());
    }
    if (custom.uncalled.contains(op)) custom.undrawn.insert(op);
  }
  return custom;
}

}  // namespace stridefuzz
