#include "fuzz/triage/natural.h"

#include "generators/schemas.h"
#include "oracle/locate/locate.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using ParameterNames = std::set<std::string_view>;
using Change = std::function<void(Program&)>;

constexpr size_t kMostChanges = 8;

const ParameterNames kAmounts{"size",   "kernel_size", "stride", "dilation", "step", "output_size",
                              "shifts", "repeats",     "pad",    "length",   "k",    "eps",
                              "chunks", "split_size",  "groups", "alpha",    "beta", "exponent"};
// Where they are all that the operator does.
const ParameterNames kPaddingsAlone{"padding"};
const ParameterNames kVariances{"running_var", "var", "save_invstd", "rstd", "std"};
const std::map<std::string_view, std::string_view> kOtherDimension{
    {"destination", "source"}, {"dim1", "dim0"}, {"dim2", "dim1"}, {"axis1", "axis0"}};

bool is_zero(const Arg& arg) {
  return arg.kind == Arg::Kind::list ? !arg.items.empty() && std::ranges::all_of(arg.items, is_zero)
                                     : arg == Arg(0);
}

Arg with_all(Arg arg, int64_t number) {
  if (arg.kind != Arg::Kind::list) return number;
  std::ranges::fill(arg.items, Arg(number));
  return arg;
}

void add_changes(std::vector<Change>& changes, Call call, size_t index) {
  const Schema* schema = schema_of(call.op);
  if (schema == nullptr) return;
  std::map<std::string, Arg, std::less<>> by_name;
  for (size_t position = 0; position < std::min(call.args.size(), schema->parameters.size());
       ++position) {
    const std::string name = call.args[position].kind == Arg::Kind::keyword
                                 ? call.args[position].text
                                 : schema->parameters[position].name;
    const Arg arg = by_name[name] = call.args[position].without_keyword();
    const auto set_to = [&](const Arg& value) {
      changes.emplace_back(
          [=](Program& x) { x.calls[index].args[position].without_keyword() = value; });
    };
    const bool is_amount = kAmounts.contains(name) ||
                           (kPaddingsAlone.contains(name) && schema->parameters.size() == 2);
    if (is_amount && is_zero(arg)) {
      set_to(name == "eps" ? Arg(1e-5) : with_all(arg, 1));
      // A window of size 0 leaves gaps, as any other does with a longer step.
      changes.emplace_back([=](Program& x) {
        Args& args = x.calls[index].args;
        if (args[position] != Arg(0) || position + 1 == args.size() || args[position + 1] != Arg(1))
          return;
        args[position] = 1;
        args[position + 1] = 2;
      });
    }
    const bool is_scalar = schema->parameters[position].type == Parameter::Type::scalar;
    if ((is_scalar && name == "self" && is_zero(arg)) ||
        (name == "groups" && schema->parameters.size() == 2 && arg == Arg(1)))
      set_to(2);
    const auto other = kOtherDimension.find(name);
    if (other != kOtherDimension.end() && by_name.contains(other->second) &&
        by_name.find(other->second)->second == arg)
      set_to(with_all(arg, is_zero(arg) ? 1 : 0));
    if (kVariances.contains(name) && arg.kind == Arg::Kind::tensor) {
      changes.emplace_back([name = arg.text](Program& x) {
        for (Input& input : x.inputs) input.positive = input.positive || input.name == name;
      });
    }
  }
}

// An input that is only asked for its device or a size.
void add_without_dead_inputs(std::vector<Change>& changes, const Program& program) {
  std::set<std::string> alive;
  for (const Call& call : program.calls) {
    for (const std::string& operand : call.operands()) alive.insert(operand);
  }
  for (const Input& input : program.inputs) {
    if (alive.contains(input.name)) continue;
    changes.emplace_back([input](Program& x) {
      std::erase_if(x.outputs, [&](const Output& y) { return y.name == input.name; });
      const auto other = std::ranges::find_if(
          x.inputs, [&](const Input& y) { return y.name != input.name && !y.number; });
      for (Call& call : x.calls) {
        for_each_arg(call.args, [&](Arg& arg) {
          if (arg.kind == Arg::Kind::device && arg.text == input.name && other != x.inputs.end())
            arg.text = other->name;
        });
      }
    });
  }
}

}  // namespace

Hit with_natural_values(Runner& runner, Hit minimised,
                        const std::function<bool(const Hit&)>& is_wanted) {
  if (minimised.cause.kind == Kind::hang) return minimised;
  std::vector<Change> changes;
  for (size_t index = 0; index < minimised.program.calls.size(); ++index)
    add_changes(changes, minimised.program.calls[index], index);
  add_without_dead_inputs(changes, minimised.program);
  changes.resize(std::min(changes.size(), kMostChanges));

  // The changes know the values by the names that they have now.
  Program untidied = minimised.program;
  for (const Change& change : changes) {
    Program changed = untidied;
    change(changed);
    if (changed == untidied || validate(changed)) continue;
    const Program candidate = tidied(changed);
    if (runner.is_rejected_by_cpu(candidate, minimised.target)) continue;
    for (Hit& hit : judge(runner, candidate, minimised.target).hits) {
      if (!hit.evidence || settled_cause(hit) != settled_cause(minimised) || !is_wanted(hit))
        continue;
      hit.is_minimal = minimised.is_minimal;
      hit.minimising = minimised.minimising;
      hit.needless = minimised.needless;
      minimised = std::move(hit);
      untidied = changed;
      break;
    }
  }
  return minimised;
}

}  // namespace stridefuzz
