#include "generators/patterns.h"

#include <algorithm>

#include "generators/arguments.h"
#include "generators/caller.h"
#include "generators/examples.h"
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
  optional_argument,  // Such as addmm's alpha.
  other_operand,      // Where the pattern has one value twice.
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
      lay_out(input, dice.arrangement(std::ssize(input.sizes), dice.weighted(policy.layouts)));
    if (miss != Miss::rank || input.sizes.empty() || has_given_values(program)) continue;
    input.layout = Arrangement{};
    if (gains_dim) {
      input.sizes.emplace(input.sizes.begin(), dice.between(1, 2));
    } else {
      input.sizes.erase(input.sizes.begin());
    }
  }
}

// What can be changed before any call is made. The guesses at holes vary by themselves.
Program altered(const CompilerPattern& pattern, Program program, Miss miss, Dice& dice,
                const Policy& policy) {
  if (miss == Miss::argument) alter_an_argument(program, dice);
  if (!pattern.holes.empty() || program.inputs.empty()) return program;
  if (miss == Miss::tensor_for_number) put_tensor_for_number(program, dice);
  alter_inputs(program, miss, dice, policy);
  for (size_t i = 0;
       i < program.bindings.size() && miss == Miss::equal_sizes && !has_given_values(program);
       ++i) {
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

  bool add(const Call& call, Miss miss) {
    for (int i = 0; i < (holes_.empty() ? 1 : kGuessesPerCall); ++i) {
      const auto before = std::pair(renames_, filled_);
      if (d_.attempt([&] { adopt(call, miss); })) return true;
      std::tie(renames_, filled_) = before;
    }
    return false;
  }

 private:
  void vary(Call& call) {
    const Schema* schema = schema_of(call.op);
    if (schema == nullptr) return;
    call.args = (schema->is_custom ? varied : with_optional_arguments)(call.args, *schema, d_);
  }

  void replace_second_use(Call& call) {
    for_each_arg(call.args, [&](Arg& arg) {
      const Value* x = arg.kind == Arg::Kind::tensor ? d_.draft().value_named(arg.text) : nullptr;
      if (x == nullptr || x->is_given || used_.insert(arg.text).second) return;
      const Value like = *x;
      arg = d_.new_input(like.shape, like.dtype, like.positive);
    });
  }

  void adopt(Call call, Miss miss) {
    std::optional<Value> like;
    fill(call.args, like);
    // A guess has the draft's own names, which a pattern with holes does not use.
    for (const Value& x : d_.draft().values()) {
      if (!holes_.empty()) renames_[x.name] = x.name;
    }
    d_.draft().adopt(call, renames_, [&](Call& renamed) {
      if (miss == Miss::optional_argument) vary(renamed);
      if (miss == Miss::other_operand) replace_second_use(renamed);
    });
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
  std::set<std::string> used_;
};

void write_to_any(Draw& d) {
  std::vector<Value> values = d.draft().values();
  std::erase_if(values, [](const Value& x) {
    return !x.usable || !x.writable || x.overlaps || !is_floating(x.dtype);
  });
  if (!values.empty()) d.attempt([&] { d.call("mul_.Scalar", {d.one_of(values), 2}); });
}

// A matcher mostly looks at which operators there are, so what it forgets is in their arguments.
Miss draw_miss(const Program& pattern, NearMiss near_miss, Dice& dice) {
  if (near_miss == NearMiss::none) return Miss::none;
  std::multiset<std::string> uses;
  for (const Call& call : pattern.calls) {
    for (const std::string& operand : call.operands()) uses.insert(operand);
  }
  const auto is_repeated = [&](const std::string& x) { return uses.count(x) > 1; };
  const bool repeats = std::ranges::any_of(uses, is_repeated);
  if (near_miss == NearMiss::likeliest)
    return repeats ? Miss::other_operand : Miss::optional_argument;
  const auto miss =
      static_cast<Miss>(dice.between(1, static_cast<int64_t>(Miss::operand_from_call)));
  return miss == Miss::other_operand && !repeats ? Miss::optional_argument : miss;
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
    const bool is_added = speller.add(program.calls[i], miss);
    d.draft().allow_extremes(false);
    if (!is_added) return false;
    if (miss == Miss::write && i == written_after) write_to_any(d);
  }
  return true;
}

}  // namespace

Program program_around(const CompilerPattern& pattern, NearMiss near_miss, Choices& choices,
                       Evaluator& evaluator, Policy policy, Features* reached) {
  Dice dice(choices);
  const bool is_near_miss = near_miss == NearMiss::any;
  policy.marks_percent = 0;
  policy.alias_percent = is_near_miss ? policy.alias_percent : 0;
  for (int tries = 1;; ++tries) {
    const Miss miss = draw_miss(pattern.program, near_miss, dice);
    // Each try keeps closer to the example.
    const Program start_from = pattern.is_example && is_near_miss
                                   ? varied_example(pattern.program, dice, policy, 80 / tries)
                                   : pattern.program;
    const Program program = altered(pattern, start_from, miss, dice, policy);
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
