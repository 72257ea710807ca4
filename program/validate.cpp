#include "program/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cctype>
#include <regex>
#include <stdexcept>

namespace stridefuzz {
namespace {

template <typename... Values>
void require(bool holds, fmt::format_string<Values...> cause, Values&&... values) {
  if (!holds) throw std::domain_error(fmt::format(cause, std::forward<Values>(values)...));
}

bool is_identifier(std::string_view word) {
  const auto is_word_char = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
         std::ranges::all_of(word, is_word_char);
}

// Words that the text form or the Python source needs for itself.
bool is_reserved(std::string_view word) {
  static const std::set<std::string_view> kWords{"bind",  "bindings", "expect", "found", "float",
                                                 "input", "getattr",  "output", "torch"};
  return kWords.contains(word) || is_python_keyword(word) || word.starts_with("__");
}

// A program is data, so it may only compute. No schema says which operators do more: these read or
// write files, print, talk to other machines, or change the state of the process.
bool reaches_outside(std::string_view space, std::string_view name) {
  static const std::set<std::string_view> kSpaces{"_c10d_functional", "_c10d_functional_autograd",
                                                  "_dtensor",         "c10d",
                                                  "c10d_functional",  "cuda",
                                                  "debug_mode_ops",   "debugprims",
                                                  "device_mesh",      "higher_order",
                                                  "mempool",          "prim",
                                                  "profiler",         "static_runtime",
                                                  "streams",          "symm_mem"};
  static const std::set<std::string_view> kOfAten{"_cufft_clear_plan_cache",
                                                  "_cufft_set_plan_cache_max_size",
                                                  "_print",
                                                  "dist_backward",
                                                  "from_file",
                                                  "manual_seed",
                                                  "save",
                                                  "seed",
                                                  "set_grad_enabled",
                                                  "to_here",
                                                  "warn"};
  return kSpaces.contains(space) || (space == "aten" && kOfAten.contains(name));
}

void check_op_name(const std::string& op) {
  std::vector<std::string> parts;
  boost::split(parts, op, boost::is_any_of("."));
  require(parts.size() == 3 && std::ranges::all_of(parts, is_identifier) &&
              !parts[0].starts_with("__") && !parts[2].starts_with("__"),
          "'{}' is not a schema name such as aten.roll.default", op);
  // Any other such name is an attribute of Python's own.
  static const std::regex kBitwise("__i?(and|or|xor|lshift|rshift)__");
  require(!parts[1].starts_with("__") || std::regex_match(parts[1], kBitwise),
          "'{}' is not an operator", op);
  require(!reaches_outside(parts[0], parts[1]),
          "{} touches files, the network or the process, which a program may not", op);
}

void check_arrangement(const Arrangement& arrangement, std::optional<size_t> rank) {
  for (const Ints* list : {&arrangement.order, &arrangement.step, &arrangement.start}) {
    if (list->empty()) continue;
    rank = rank.value_or(list->size());
    require(list->size() == *rank, "a layout for {} dimensions does not fit {}", list->size(),
            *rank);
    require(std::ranges::min(*list) >= 0 && std::ranges::max(*list) <= kMaxInputElements,
            "order, step and start take numbers from 0 to {}", kMaxInputElements);
  }
  require(rank.value_or(0) <= kMaxRank, "more than {} dimensions", kMaxRank);
  require(
      std::ranges::is_permutation(arrangement.order, channels_last_order(arrangement.order.size())),
      "order must name each dimension once");
}

// As many as the Python source draws, for the gaps too.
int64_t numbers_drawn(const Input& input, const Program& program, const Binding& binding) {
  const auto* arrangement = std::get_if<Arrangement>(&input.layout);
  int64_t count = 1;
  for (size_t dim = 0; arrangement != nullptr && dim < input.sizes.size(); ++dim) {
    const int64_t step = arrangement->step_of(dim);
    const int64_t reach =
        step == 0 ? 1 : apply_arithmetic(step, "*", evaluate(input.sizes[dim], binding));
    count = apply_arithmetic(count, "*", apply_arithmetic(reach, "+", arrangement->start_of(dim)));
  }
  for (size_t i = 0; arrangement == nullptr && i < program.bindings.size(); ++i) {
    count = std::max(count, storage_size(input, program.bindings[i]));
  }
  return count;
}

class Validator {
 public:
  explicit Validator(const Program& program)
      : program_(program), elements_(program.bindings.size()) {}

  std::optional<Violation> run() {
    using Part = Violation::Part;
    try {
      require(!program_.bindings.empty(), "the program has no binding");
      check_each(Part::binding, program_.bindings, kMaxBindings, "bindings");
      check_each(Part::input, program_.inputs, kMaxCalls, "inputs");
      check_each(Part::call, program_.calls, kMaxCalls, "calls");
      check_each(Part::output, program_.outputs, kMaxCalls, "outputs");
      at_ = {};
      require(!program_.outputs.empty(), "the program has no output");
    } catch (const std::domain_error& error) {
      at_.cause = error.what();
      return at_;
    }
    return std::nullopt;
  }

 private:
  template <typename Statement>
  void check_each(Violation::Part part, const std::vector<Statement>& statements, size_t limit,
                  std::string_view plural) {
    for (at_ = {part}; at_.index < statements.size(); ++at_.index) {
      require(at_.index < limit, "more than {} {}", limit, plural);
      check(statements[at_.index]);
    }
  }

  static void check_name(const std::string& name) {
    require(is_identifier(name) && !is_reserved(name), "'{}' cannot be used as a name", name);
  }

  void define(const std::string& name) {
    check_name(name);
    require(!program_.bindings[0].contains(name) && values_.insert(name).second,
            "'{}' is defined twice", name);
  }

  void check_use(const std::string& name) const {
    require(values_.contains(name), "'{}' is not a tensor defined above", name);
  }

  void check(const Binding& binding) const {
    for (const auto& [symbol, value] : binding) {
      check_name(symbol);
      require(value >= 0, "'{}' is negative", symbol);
      require(program_.bindings[0].contains(symbol), "'{}' is not in the first binding", symbol);
    }
    for (const auto& entry : program_.bindings[0]) {
      require(binding.contains(entry.first), "this binding gives '{}' no value", entry.first);
    }
  }

  void check(const Input& input) {
    define(input.name);
    for_each_size(input, [&](const Size& size) {
      const auto* symbol = std::get_if<std::string>(&size);
      require(symbol == nullptr || program_.bindings[0].contains(*symbol),
              "no bind line gives '{}' a value", to_text(size));
      require(symbol != nullptr || std::get<int64_t>(size) >= 0, "{} is negative", to_text(size));
    });
    const size_t rank = input.sizes.size();
    const auto* given = std::get_if<ExplicitStrides>(&input.layout);
    check_arrangement(given != nullptr ? Arrangement{} : std::get<Arrangement>(input.layout), rank);
    require(given == nullptr || given->strides.size() == rank, "strides needs {} entries", rank);
    const bool differentiable = is_differentiable(input.dtype);
    require(!input.requires_grad || differentiable, "{} cannot require grad", name_of(input.dtype));
    require(!input.below || (!differentiable && !input.positive),
            "below is for integers, and excludes positive");
    require(!input.distinct || (input.below && input.dtype == DType::int64),
            "distinct needs int64 and below");
    require(!input.conj || is_complex(input.dtype), "conj needs a complex dtype");
    require(!input.neg || differentiable, "neg needs a floating or complex dtype");
    require(given == nullptr || given->storage >= 0, "storage is negative");
    if (!input.shares.empty()) check_sharing(input);
    inputs_[input.name] = &input;
    has_gradient_ = has_gradient_ || input.requires_grad;
    for (size_t i = 0; i < elements_.size(); ++i) {
      const Binding& binding = program_.bindings[i];
      require(!input.below || evaluate(*input.below, binding) > 0, "below must be at least 1");
      const Geometry geometry = geometry_of(input.sizes, input.layout, binding);
      const int64_t elements = std::max(geometry.numel(), storage_size(input, binding));
      require(!input.distinct ||
                  numbers_drawn(input, program_, binding) <= evaluate(*input.below, binding),
              "there are not enough distinct integers below {}", to_text(input.below.value_or(0)));
      require(elements <= kMaxInputElements - elements_[i], "the inputs hold more than {} elements",
              kMaxInputElements);
      elements_[i] += elements;
    }
  }

  void check_sharing(const Input& input) const {
    const auto found = inputs_.find(input.shares);
    require(found != inputs_.end(), "'{}' is not an input defined above", input.shares);
    const Input& owner = *found->second;
    require(std::holds_alternative<ExplicitStrides>(input.layout), "shares needs strides");
    require(owner.shares.empty() && owner.dtype == input.dtype && !owner.requires_grad &&
                !owner.conj && !owner.neg,
            "'{}' must have the same dtype, and none of shares, conj, neg and requires_grad",
            owner.name);
    for (const Binding& binding : program_.bindings) {
      require(storage_size(input, binding) <= storage_size(owner, binding),
              "it reaches beyond the storage of '{}'", owner.name);
    }
  }

  void check(const Arg& arg) const {
    if (arg.names_a_value()) check_use(arg.text);
    if (arg.kind == Arg::Kind::constant) {
      require(dtype_named(arg.text) || is_memory_format(arg.text),
              "torch.{} is not a dtype or a memory format", arg.text);
    } else if (arg.kind == Arg::Kind::keyword) {
      require(is_identifier(arg.text) && !is_python_keyword(arg.text), "'{}' cannot be a keyword",
              arg.text);
    } else if (arg.kind == Arg::Kind::arithmetic) {
      for (const Arg& operand : arg.items) {
        require(operand.kind == Arg::Kind::integer || operand.kind == Arg::Kind::size ||
                    operand.kind == Arg::Kind::arithmetic,
                "arithmetic takes integers and sizes, not {}", to_text(operand));
      }
    }
  }

  void check(const Call& call) {
    check_op_name(call.op);
    for_each_arg(call.args, [&](const Arg& arg) { check(arg); });
    std::set<std::string> keywords;
    for (const Arg& arg : call.args) {
      if (arg.kind == Arg::Kind::keyword) {
        require(keywords.insert(arg.text).second, "'{}' is given twice", arg.text);
      } else {
        require(keywords.empty(), "a positional argument follows a keyword");
      }
    }
    require(call.unpacks ? !call.results.empty() : call.results.size() == 1,
            "the call's results are not named");
    for (const std::string& result : call.results) define(result);
  }

  void check(const Output& output) const {
    check_use(output.name);
    if (!output.tangent) return;
    check_arrangement(*output.tangent, std::nullopt);
    require(has_gradient_, "a tangent needs an input with requires_grad");
  }

  const Program& program_;
  Violation at_;
  std::set<std::string> values_;
  std::map<std::string, const Input*> inputs_;
  Ints elements_;
  bool has_gradient_ = false;
};

}  // namespace

std::optional<Violation> validate(const Program& program) { return Validator(program).run(); }

bool is_python_keyword(std::string_view word) {
  static const std::set<std::string_view> kKeywords{
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  return kKeywords.contains(word);
}

}  // namespace stridefuzz
