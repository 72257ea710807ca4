#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <functional>
#include <limits>
#include <map>

#include "program/device.h"
#include "program/scanner.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr int kMaxNesting = 32;

[[noreturn]] void fail(const std::string& cause) { throw std::domain_error(cause); }

Arg read_sum(Scanner& in, int depth);

Arg read_non_finite(Scanner& in) {
  in.expect("(");
  const std::string name = in.string();
  in.expect(")");
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (name != "inf" && name != "-inf") fail(R"(float() takes "inf", "-inf" or "nan")");
  return (name == "inf" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

Arg read_named(Scanner& in, int depth) {
  std::string name = in.word("an argument");
  if (name == "None") return {};
  if (name == "True" || name == "False") return name == "True";
  if (name == "float") return read_non_finite(in);
  if (is_number_function(name) && in.accept("(")) {
    Args operands;
    in.items_until(")", [&] { operands.push_back(read_sum(in, depth + 1)); });
    return Arg::function(name, std::move(operands));
  }
  if (!in.accept(".")) return Arg::tensor(name);
  if (name == "torch") return Arg::constant(in.word("a dtype or a memory format"));
  if (in.accept_word("device")) return Arg::device(name);
  if (!in.accept_word("size")) in.fail_expecting("size(DIM) or device");
  in.expect("(");
  const int64_t dim = in.integer();
  in.expect(")");
  return Arg::size(name, dim);
}

Arg read_operand(Scanner& in, int depth) {
  if (depth > kMaxNesting) fail(fmt::format("an argument nests deeper than {}", kMaxNesting));
  if (in.accept("[")) {
    Args items;
    in.items_until("]", [&] { items.push_back(read_sum(in, depth + 1)); });
    return Arg::list(std::move(items));
  }
  if (in.accept("(")) {
    Arg inner = read_sum(in, depth + 1);
    in.expect(")");
    return inner;
  }
  if (in.at_string()) return Arg::string(in.string());
  return in.at_word() ? read_named(in, depth) : in.number();
}

Arg read_chain(Scanner& in, int depth, std::initializer_list<const char*> operators,
               Arg (*read)(Scanner&, int)) {
  Arg left = read(in, depth);
  while (true) {
    const auto* op = std::ranges::find_if(operators, [&](const char* o) { return in.accept(o); });
    if (op == operators.end()) return left;
    left = Arg::arithmetic(std::move(left), *op, read(in, ++depth));
  }
}

Arg read_product(Scanner& in, int depth) {
  return read_chain(in, depth, {"*", "//", "/", "%"}, read_operand);
}

Arg read_sum(Scanner& in, int depth) { return read_chain(in, depth, {"+", "-"}, read_product); }

Call read_call(Scanner& in) {
  Call call;
  call.results.push_back(in.word("bind, input, output, expect or a call"));
  while (in.accept(",")) {
    call.unpacks = true;
    if (!in.at_word()) break;
    call.results.push_back(in.word("a name"));
  }
  if (!in.accept("=")) in.fail_expecting(fmt::format("'=' after '{}'", call.results.back()));
  call.op = in.word("an operator such as aten.roll.default", ".");
  in.expect("(");
  in.items_until(")", [&] {
    Arg arg = read_sum(in, 0);
    if (arg.kind == Arg::Kind::tensor && in.accept("=")) {
      arg = Arg::keyword(arg.text, read_sum(in, 0));
    }
    call.args.push_back(std::move(arg));
  });
  while (in.at_word()) {
    const std::string word = in.word("a mark");
    const auto* mark = std::ranges::find(kMarks, word, [](const auto& m) { return m.first; });
    if (mark == kMarks.end()) fail(fmt::format("unknown mark '{}' after a call", word));
    call.marks.*mark->second = true;
  }
  return call;
}

Size read_size(Scanner& in) { return in.at_word() ? Size(in.word("a size")) : Size(in.integer()); }

template <typename Read>
auto read_list(Scanner& in, Read read) {
  std::vector<decltype(std::invoke(read, in))> items;
  in.expect("[");
  in.items_until("]", [&] { items.push_back(std::invoke(read, in)); });
  return items;
}

// Returns false if `attribute` says nothing about an arrangement.
bool read_arrangement(Scanner& in, const std::string& attribute, Arrangement& arrangement) {
  const bool is_format = attribute == "channels_last" || attribute == "channels_last_3d";
  Ints* list = attribute == "order" || is_format ? &arrangement.order
               : attribute == "step"             ? &arrangement.step
               : attribute == "start"            ? &arrangement.start
                                                 : nullptr;
  if (list == nullptr) return false;
  if (!list->empty()) fail(fmt::format("'{}' repeats an earlier attribute", attribute));
  if (is_format) {
    *list = channels_last_order(attribute == "channels_last" ? 4 : 5);
  } else {
    in.expect("=");
    *list = read_list(in, &Scanner::integer);
  }
  return true;
}

DType read_dtype(Scanner& in) {
  const std::string name = in.word("a dtype");
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) fail(fmt::format("unknown dtype '{}'", name));
  return *dtype;
}

Input read_input(Scanner& in) {
  Input input{.name = in.word("the input's name")};
  in.expect(":");
  input.dtype = read_dtype(in);
  input.sizes = read_list(in, read_size);

  Arrangement arrangement;
  ExplicitStrides given;
  std::set<std::string> seen;
  while (!in.at_end()) {
    const std::string attribute = in.word("an attribute");
    if (!seen.insert(attribute).second) fail(fmt::format("'{}' is given twice", attribute));
    const auto is_assigned = [&](std::string_view name) {
      if (attribute == name) in.expect("=");
      return attribute == name;
    };
    const auto* flag =
        std::ranges::find(kInputFlags, attribute, [](const auto& f) { return f.first; });
    if (flag != kInputFlags.end()) {
      input.*flag->second = true;
    } else if (is_assigned("strides")) {
      given.strides = read_list(in, read_size);
    } else if (is_assigned("offset")) {
      given.offset = read_size(in);
    } else if (is_assigned("storage")) {
      given.storage = in.integer();
    } else if (is_assigned("shares")) {
      input.shares = in.word("an input's name");
    } else if (is_assigned("below")) {
      input.below = read_size(in);
    } else if (is_assigned("among")) {
      input.among = read_list(in, [](Scanner& items) { return read_operand(items, 0); });
      if (input.among.empty()) fail("among needs a number");
    } else if (is_assigned("values")) {
      input.values = read_list(in, [](Scanner& items) { return read_operand(items, 0); });
      if (input.values.empty()) fail("values needs a number");
    } else if (is_assigned("number")) {
      input.number = read_size(in);
    } else if (is_assigned("at_first")) {
      input.at_first = read_dtype(in);
    } else if (!read_arrangement(in, attribute, arrangement)) {
      fail(fmt::format("unknown attribute '{}'", attribute));
    }
  }
  const bool is_explicit = seen.contains("strides");
  if (is_explicit && !arrangement.is_contiguous()) fail("strides excludes order, step and start");
  for (const char* attribute : {"offset", "storage"}) {
    if (!is_explicit && seen.contains(attribute)) fail(fmt::format("{} needs strides", attribute));
  }
  input.layout = is_explicit ? Layout(given) : Layout(arrangement);
  return input;
}

Output read_output(Scanner& in) {
  Output output{in.word("a tensor's name")};
  if (!in.accept_word("tangent")) return output;
  output.tangent.emplace();
  while (!in.at_end()) {
    const std::string attribute = in.word("an attribute");
    if (!read_arrangement(in, attribute, *output.tangent)) {
      fail(fmt::format("unknown attribute '{}' for a tangent", attribute));
    }
  }
  return output;
}

Binding read_binding(Scanner& in) {
  Binding binding;
  while (!in.at_end()) {
    const std::string symbol = in.word("a symbol");
    in.expect("=");
    if (!binding.emplace(symbol, in.integer()).second) {
      fail(fmt::format("'{}' is given twice", symbol));
    }
    in.accept(",");
  }
  return binding;
}

CompilerOptions::value_type read_option(Scanner& in) {
  const std::string name = in.word("an option's name", ".");
  in.expect("=");
  if (in.accept_word("None")) return {name, {}};
  if (in.accept_word("True") || in.accept_word("true")) return {name, true};
  if (in.accept_word("False") || in.accept_word("false")) return {name, false};
  if (in.at_word()) in.fail_expecting("a number, True, False, None or a string in double quotes");
  return {name, in.at_string() ? Arg::string(in.string()) : in.number()};
}

Prerequisites read_prerequisites(Scanner& in) {
  Prerequisites prerequisites;
  while (!in.at_end()) {
    const std::string name = in.word("a name such as import");
    in.expect("=");
    prerequisites.emplace(name, in.string());
  }
  return prerequisites;
}

void read_header(Scanner& in) {
  if (!in.accept_word("stridefuzz") || !in.accept_word("program")) {
    in.fail_expecting("the header 'stridefuzz program 1'");
  }
  const int64_t version = in.integer();
  if (version < 1 || version > kProgramFormatVersion) {
    fail(
        fmt::format("format version {} is unknown to this stridefuzz, which reads versions 1 to {}",
                    version, kProgramFormatVersion));
  }
}

Violation::Part read_statement(Scanner& in, Program& program) {
  if (in.accept_word("bind")) {
    program.bindings.push_back(read_binding(in));
    return Violation::Part::binding;
  }
  if (in.accept_word("input")) {
    program.inputs.push_back(read_input(in));
    return Violation::Part::input;
  }
  if (in.accept_word("output")) {
    program.outputs.push_back(read_output(in));
    return Violation::Part::output;
  }
  if (const bool accepts = in.accept_word("expect"); accepts || in.accept_word("found")) {
    program.expected.push_back({in.word("a finding's id", ".-"), "", accepts});
    if (in.accept_word("in")) program.expected.back().pipeline = in.word("a pipeline", ":.-");
    return Violation::Part::program;
  }
  // In version 1, a value may have any of these names.
  if (Scanner rest = in; rest.accept_word("option") && rest.at_word()) {
    in = rest;
    const auto [option, is_new] = program.options.insert(read_option(in));
    if (!is_new) fail(fmt::format("'{}' is given twice", option->first));
    return Violation::Part::program;
  }
  if (Scanner rest = in; rest.accept_word("device") && rest.at_word()) {
    in = rest;
    if (!std::exchange(program.device, in.word("a device", "-")).empty())
      fail("'device' is given twice");
    if (!is_device(program.device)) fail("device takes cpu, cuda or cuda-mock");
    return Violation::Part::program;
  }
  if (Scanner rest = in; rest.accept_word(kRequires) && rest.at_word()) {
    in = rest;
    program.prerequisites.merge(read_prerequisites(in));
    return Violation::Part::program;
  }
  program.calls.push_back(read_call(in));
  return Violation::Part::call;
}

}  // namespace

Program parse_program(std::string_view text, const std::string& file_name) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  Program program{.bindings = {}};
  std::map<Violation::Part, std::vector<size_t>> lines_of;
  size_t line = 0;
  try {
    if (text.size() > kMaxFileBytes) fail(fmt::format("larger than {} bytes", kMaxFileBytes));
    if (text.find('\0') != std::string_view::npos) fail("not UTF-8 text; save it as UTF-8");
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    bool has_header = false;
    while (!text.empty()) {
      ++line;
      const size_t end = std::min(text.find_first_of("\r\n"), text.size());
      Scanner in(text.substr(0, end));
      text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
      if (in.at_end()) continue;
      if (std::exchange(has_header, true)) {
        lines_of[read_statement(in, program)].push_back(line);
      } else {
        read_header(in);
      }
      in.expect_end();
    }
    if (!has_header) fail("the file holds no program");
    if (program.bindings.empty()) program.bindings.emplace_back();
    if (const std::optional<Violation> violation = validate(program)) {
      if (violation->part != Violation::Part::program) {
        line = lines_of.at(violation->part).at(violation->index);
      }
      fail(violation->cause);
    }
  } catch (const std::domain_error& error) {
    throw ParseError(file_name, std::max<size_t>(line, 1), error.what());
  }
  return program;
}

CompilerOptions::value_type parse_option(std::string_view text) {
  Scanner in(text);
  Scanner bare = in;
  const std::string name = bare.word("an option's name", ".");
  bare.expect("=");
  const std::string value = boost::trim_copy(std::string(text.substr(text.find('=') + 1)));
  try {
    CompilerOptions::value_type option = read_option(in);
    in.expect_end();
    return option;
  } catch (const std::domain_error&) {
    if (value.empty() || value.starts_with('"')) throw;
    return {name, Arg::string(value)};
  }
}

Prerequisites parse_prerequisites(std::string_view statement) {
  Scanner in(statement);
  if (!in.accept_word(kRequires)) in.fail_expecting(kRequires);
  return read_prerequisites(in);
}

Program read_program(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw ParseError(fmt::format("{}: {}", path.string(), std::strerror(errno)));
  }
  text.resize(file.gcount());
  return parse_program(text, path.string());
}

}  // namespace stridefuzz
