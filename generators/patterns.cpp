#include "generators/patterns.h"

#include <algorithm>

#include "generators/caller.h"
#include "generators/holes.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr int kTriesPerPattern = 10;
constexpr int kGuessesPerCall = 16;

enum class Miss : uint8_t {
  none,
  argument,
  tensor_for_number,
  layout,
  rank,
  dtype,
  equal_sizes,  // A mix-up of dimensions then raises no error.
  second_user,
  write,
  operand_from_call,
};

// False if it is none that can be changed.
bool alter(Arg& arg, Dice& dice) {
  if (arg.kind == Arg::Kind::keyword) return alter(arg.items[0], dice);
  if (arg.kind == Arg::Kind::integer && std::abs(arg.integer) < 1000) {
    arg.integer += dice.one_of({1, -1});
  } else if (arg.kind == Arg::Kind::real && arg.real != 0) {
    arg.real *= dice.one_of({0.5, -1.0});
  } else if (arg.kind == Arg::Kind::list && arg.items.size() > 1) {
    const int64_t place = dice.between(1, std::ssize(arg.items) - 1);
    std::swap(arg.items[place], arg.items[place - 1]);
  } else {
    return false;
  }
  return true;
}

void alter_an_argument(Program& program, Dice& dice) {
  for (int i = 0; i < kGuessesPerCall; ++i) {
    Args& args = program.calls[dice.between(0, std::ssize(program.calls) - 1)].args;
    if (!args.empty() && alter(args[dice.between(0, std::ssize(args) - 1)], dice)) return;
  }
}

void put_tensor_for_number(Program& program, Dice& dice) {
  for (Call& call : program.calls) {
    const bool has_number = call.args.size() == 2 && (call.args[1].kind == Arg::Kind::real ||
                                                      call.args[1].kind == Arg::Kind::integer);
    if (!has_number || !has_trait(call.op, OpTrait::pointwise)) continue;
    call.args[1] = Arg::tensor("number");
    const std::vector<Size> sizes(dice.between(0, 1), int64_t{1});
    return program.inputs.push_back(
        {.name = "number", .dtype = program.inputs[0].dtype, .sizes = sizes, .positive = true});
  }
}

void alter_inputs(Program& program, Miss miss, Dice& dice, const Policy& policy) {
  const std::string only = dice.flag() ? dice.one_of(program.inputs).name : "";
  const DType dtype =
      dice.one_of({DType::float16, DType::bfloat16, DType::float64, DType::float32});
  const bool gains_dim = dice.flag();
  for (Input& input : program.inputs) {
    if (!only.empty() && input.name != only) continue;
    if (miss == Miss::dtype && is_floating(input.dtype)) input.dtype = dtype;
    if (miss == Miss::layout)
      input.layout = dice.arrangement(std::ssize(input.sizes), dice.weighted(policy.layouts));
    if (miss != Miss::rank || input.sizes.empty()) continue;
    input.layout = Arrangement{};
    if (gains_dim) {
      input.sizes.emplace(input.sizes.begin(), dice.between(1, 2));
    } else {
      input.sizes.erase(input.sizes.begin());
    }
  }
}

// What can be changed before any call is made. The guesses at holes vary by themselves.
Program altered(const CompilerPattern& pattern, Miss miss, Dice& dice, const Policy& policy) {
  Program program = pattern.program;
  if (miss == Miss::argument) alter_an_argument(program, dice);
  if (!pattern.holes.empty() || program.inputs.empty()) return program;
  if (miss == Miss::tensor_for_number) put_tensor_for_number(program, dice);
  alter_inputs(program, miss, dice, policy);
  for (size_t i = 0; i < program.bindings.size() && miss == Miss::equal_sizes; ++i) {
    for (auto& symbol : program.bindings[i]) symbol.second = 3 + static_cast<int64_t>(i);
  }
  if (miss == Miss::write || policy.backward_percent == 0) drop_backward(program);
  return program;
}

// One try at a pattern.
class Speller {
 public:
  Speller(Draw& d, const std::map<std::string, Hole>& holes) : d_(d), holes_(holes) {}

  Draft::Renames& renames() { return renames_; }

  bool add(const Call& call) {
    for (int i = 0; i < (holes_.empty() ? 1 : kGuessesPerCall); ++i) {
      const auto before = std::pair(renames_, filled_);
      if (d_.attempt([&] { adopt(call); })) return true;
      std::tie(renames_, filled_) = before;
    }
    return false;
  }

 private:
  void adopt(Call call) {
    std::optional<Value> like;
    fill(call.args, like);
    // A guess has the draft's own names, which a pattern with holes does not use.
    for (const Value& x : d_.draft().values()) {
      if (!holes_.empty()) renames_[x.name] = x.name;
    }
    d_.draft().adopt(call, renames_);
    if (!renames_.contains(call.results[0])) throw DeadEnd();
  }

  void fill(Args& args, std::optional<Value>& like) {
    for (Arg& arg : args) {
      fill(arg.items, like);
      if (const auto hole = holes_.find(arg.text); arg.names_a_value() && hole != holes_.end()) {
        if (!filled_.contains(arg.text)) filled_[arg.text] = guess(d_, hole->second, like);
        const Arg& given = filled_.at(arg.text);
        arg = arg.kind == Arg::Kind::device ? Arg::device(given.text) : given;
      }
      if (arg.kind != Arg::Kind::tensor) continue;
      const auto renamed = renames_.find(arg.text);
      const Value* x =
          d_.draft().value_named(renamed == renames_.end() ? arg.text : renamed->second);
      if (x != nullptr) like = *x;
    }
  }

  Draw& d_;
  const std::map<std::string, Hole>& holes_;
  Draft::Renames renames_;
  std::map<std::string, Arg> filled_;
};

void write_to_any(Draw& d) {
  std::vector<Value> values = d.draft().values();
  std::erase_if(values, [](const Value& x) {
    return !x.usable || !x.writable || x.overlaps || !is_floating(x.dtype);
  });
  if (!values.empty()) d.attempt([&] { d.call("mul_.Scalar", {d.one_of(values), 2}); });
}

bool spell(const Program& program, const std::map<std::string, Hole>& holes, Miss miss, Draw& d,
           Caller& caller) {
  Speller speller(d, holes);
  for (const Input& input : program.inputs) {
    if (!holes.contains(input.name)) d.draft().adopt(input, speller.renames());
  }
  if (miss == Miss::operand_from_call) {
    caller.add_call();
    if (!d.draft().values().empty()) redirect(d.draft(), speller.renames(), d);
  }
  const int64_t written_after = d.between(0, std::ssize(program.calls) - 1);
  for (int64_t i = 0; i < std::ssize(program.calls); ++i) {
    d.draft().allow_extremes(holes.empty() && i + 1 < std::ssize(program.calls));
    const bool is_added = speller.add(program.calls[i]);
    d.draft().allow_extremes(false);
    if (!is_added) return false;
    if (miss == Miss::write && i == written_after) write_to_any(d);
  }
  return true;
}

}  // namespace

Program program_around(const CompilerPattern& pattern, bool is_near_miss, Choices& choices,
                       Evaluator& evaluator, Policy policy, Features* reached) {
  Dice dice(choices);
  policy.marks_percent = 0;
  policy.alias_percent = is_near_miss ? policy.alias_percent : 0;
  for (int tries = 1;; ++tries) {
    const auto miss = static_cast<Miss>(
        is_near_miss ? dice.between(1, static_cast<int64_t>(Miss::operand_from_call)) : 0);
    const Program program = altered(pattern, miss, dice, policy);
    policy.extra_output_percent = miss == Miss::second_user ? 30 : 0;
    Draw d(choices, evaluator, policy,
           pattern.holes.empty() ? program.bindings : std::vector<Binding>{});
    Caller caller(d, policy);
    const Draft::Checkpoint start = d.draft().checkpoint();
    const bool is_spelled = spell(program, pattern.holes, miss, d, caller);
    if (!is_spelled && tries < kTriesPerPattern) continue;
    if (!is_spelled) d.draft().go_back_to(start);
    if (!is_spelled || (is_near_miss && d.flag())) caller.add_call();
    Program made = finished(d, evaluator, policy, reached);
    if (is_spelled) made.options = program.options;
    return made;
  }
}

}  // namespace stridefuzz
