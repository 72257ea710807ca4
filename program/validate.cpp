#include "program/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cctype>
#include <regex>
#include <stdexcept>

#include "program/regions.h"
#include "program/text.h"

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

// The same for a program of version 3. An older one may have these names.
bool is_reserved_since_version_3(std::string_view word) {
  static const std::set<std::string_view> kWords{"Plain", "TwoTensor", "ctx", "recorder"};
  return kWords.contains(word) || is_number_function(word) || word.starts_with("block_");
}

bool is_number(const Arg& arg) {
  return arg.kind == Arg::Kind::integer || arg.kind == Arg::Kind::real;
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
      : program_(program),
        version_(format_version_of(program)),
        elements_(program.bindings.size()) {}

  std::optional<Violation> run() {
    using Part = Violation::Part;
    try {
      require(!program_.bindings.empty(), "the program has no binding");
      check_each(Part::binding, program_.bindings, kMaxBindings, "bindings");
      check_each(Part::input, program_.inputs, kMaxCalls, "inputs");
      check_each(Part::call, program_.calls, kMaxCalls, "calls");
      if (!open_.empty()) at_.index = open_.back().region.begin();
      require(open_.empty(), "this region has no end");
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
  struct OpenRegion {
    Region region;
    std::set<std::string> names;  // Those that its latest block defines.
  };

  template <typename Statement>
  void check_each(Violation::Part part, const std::vector<Statement>& statements, size_t limit,
                  std::string_view plural) {
    for (at_ = {part}; at_.index < statements.size(); ++at_.index) {
      require(at_.index < limit, "more than {} {}", limit, plural);
      check(statements[at_.index]);
    }
  }

  void check_name(const std::string& name) const {
    require(is_identifier(name) && !is_reserved(name) &&
                (version_ < 3 || !is_reserved_since_version_3(name)),
            "'{}' cannot be used as a name", name);
  }

  void define(const std::string& name) {
    check_name(name);
    require(!program_.bindings[0].contains(name) && values_.insert(name).second,
            "'{}' is defined twice", name);
    if (!open_.empty()) open_.back().names.insert(name);
  }

  void check_use(const std::string& name) const {
    require(values_.contains(name), "'{}' is not a tensor defined above", name);
    require(!out_of_scope_.contains(name), "'{}' belongs to a block that has ended", name);
    // Its class is defined outside the program's function.
    for (auto open = open_.rbegin(); open != open_.rend() && !open->names.contains(name); ++open) {
      require(open->region.kind != RegionKind::function,
              "'{}' is not a parameter or a result of this function's block", name);
    }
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
    check_kind(input);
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

  static void check_values(const Input& input) {
    const auto* arrangement = std::get_if<Arrangement>(&input.layout);
    require(std::ranges::all_of(input.values, is_number), "values takes numbers");
    require(input.among.empty() && !input.below && !input.positive,
            "values excludes among, below and positive");
    require(arrangement != nullptr && std::ranges::count(arrangement->step, 0) == 0,
            "values excludes strides and expanded dimensions");
  }

  static void check_kind(const Input& input) {
    if (!input.values.empty()) check_values(input);
    require(std::ranges::all_of(input.among, is_number), "among takes numbers");
    require(input.among.empty() || (!input.below && !input.positive && input.shares.empty()),
            "among excludes below, positive and shares");
    require(is_differentiable(input.dtype) || is_float8(input.dtype) ||
                std::ranges::count(input.among, Arg::Kind::real, &Arg::kind) == 0,
            "among takes integers for {}", name_of(input.dtype));
    require(!input.subclass || !input.wrapper, "subclass excludes wrapper");
    require(!input.at_first || !input.requires_grad || is_differentiable(*input.at_first),
            "at_first needs a dtype that can require grad");
    const Input plain{.name = input.name, .dtype = input.dtype, .number = input.number};
    require(!input.number ||
                (input == plain && (input.dtype == DType::int64 || input.dtype == DType::float64)),
            "a number is int64[] or float64[], and has no other attribute");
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
    require(!owner.number, "'{}' is a number", owner.name);
    for (const Binding& binding : program_.bindings) {
      require(storage_size(input, binding) <= storage_size(owner, binding),
              "it reaches beyond the storage of '{}'", owner.name);
    }
  }

  void check(const Arg& arg) const {
    if (arg.names_a_value()) check_use(arg.text);
    if (arg.kind == Arg::Kind::constant) {
      require(dtype_named(arg.text) || is_memory_format(arg.text) || is_quantized_dtype(arg.text),
              "torch.{} is not a dtype or a memory format", arg.text);
    } else if (arg.kind == Arg::Kind::keyword) {
      require(is_identifier(arg.text) && !is_python_keyword(arg.text), "'{}' cannot be a keyword",
              arg.text);
    } else if (arg.kind == Arg::Kind::arithmetic || arg.kind == Arg::Kind::function) {
      require(arg.items.size() == 2 || (arg.text == "round" && arg.items.size() == 1),
              "{} takes two numbers", arg.text);
      for (const Arg& operand : arg.items) {
        const auto input = inputs_.find(operand.text);
        const bool may_name_number =
            operand.kind == Arg::Kind::tensor && (input == inputs_.end() || input->second->number);
        require(is_number(operand) || may_name_number || operand.kind == Arg::Kind::size ||
                    operand.kind == Arg::Kind::arithmetic || operand.kind == Arg::Kind::function,
                "arithmetic takes numbers and sizes, not {}", to_text(operand));
      }
    }
  }

  static void check_arguments(const Call& call, Delimiter delimiter) {
    const bool begins = delimiter.part == Delimiter::Part::begin;
    const Arg::Kind of_keyword =
        delimiter.kind == RegionKind::vmap ? Arg::Kind::integer : Arg::Kind::boolean;
    for (const Arg& arg : call.args) {
      const bool is_its_keyword = arg.kind == Arg::Kind::keyword && begins &&
                                  arg.text == info_of(delimiter.kind).keyword &&
                                  arg.items[0].kind == of_keyword;
      require(arg.kind == Arg::Kind::tensor || is_its_keyword, "{} does not take {}", call.op,
              to_text(arg));
    }
    const size_t count = call.operands().size();
    const bool is_test =
        delimiter.kind == RegionKind::while_loop && delimiter.part == Delimiter::Part::next;
    const bool takes_one = is_test || (delimiter.kind == RegionKind::grad && !begins);
    require(count > 0 && (!takes_one || count == 1) &&
                (delimiter.kind != RegionKind::scan || count == 2) &&
                (delimiter.kind != RegionKind::jvp || !begins || count % 2 == 0),
            "{} does not take {} tensors", call.op, count);
    require(begins || call.marks == Marks{}, "a region's marks go on its first line");
  }

  void check(const Call& call, Delimiter delimiter) {
    check_arguments(call, delimiter);
    if (delimiter.part == Delimiter::Part::begin) {
      require(open_.size() < kMaxRegionDepth, "regions nest deeper than {}", kMaxRegionDepth);
      open_.push_back({{delimiter.kind}});
    }
    require(!open_.empty() && open_.back().region.kind == delimiter.kind, "{} is in no such region",
            call.op);
    auto& [region, names] = open_.back();
    const size_t position = region.delimiters.size();
    const size_t blocks = info_of(delimiter.kind).blocks;
    require((delimiter.part == Delimiter::Part::end) == (position == blocks),
            "this region has {} block{}", blocks, blocks == 1 ? "" : "s");
    region.delimiters.push_back(at_.index);
    const size_t due = results_due(program_, region, position);
    require(call.unpacks && call.results.size() == due, "{} gives a list of {} here", call.op, due);
    out_of_scope_.merge(names);
    if (position == blocks) open_.pop_back();
  }

  void check(const Call& call) {
    const std::optional<Delimiter> delimiter = delimiter_of(call.op);
    if (!delimiter) check_op_name(call.op);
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
    if (delimiter) check(call, *delimiter);
    for (const std::string& result : call.results) define(result);
  }

  void check(const Output& output) const {
    check_use(output.name);
    if (!output.tangent) return;
    check_arrangement(*output.tangent, std::nullopt);
    require(has_gradient_, "a tangent needs an input with requires_grad");
  }

  const Program& program_;
  const int version_;
  Violation at_;
  std::set<std::string> values_;
  std::set<std::string> out_of_scope_;
  std::vector<OpenRegion> open_;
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
