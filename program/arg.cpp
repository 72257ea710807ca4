#include "program/arg.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "program/json.h"

namespace stridefuzz {
namespace {

std::string real_text(double value) {
  if (!std::isfinite(value)) return fmt::format("float(\"{}\")", value);
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

int precedence(const Arg& arg) {
  if (arg.kind != Arg::Kind::arithmetic) return 2;
  return arg.text == "+" || arg.text == "-" ? 0 : 1;
}

std::string operand_text(const Arg& operand, int needed_precedence) {
  return precedence(operand) < needed_precedence ? "(" + to_text(operand) + ")" : to_text(operand);
}

}  // namespace

Arg Arg::make(Kind kind, std::string text, std::vector<Arg> items) {
  Arg arg;
  arg.kind = kind;
  arg.text = std::move(text);
  arg.items = std::move(items);
  return arg;
}

Arg Arg::size(std::string tensor, int64_t dim) {
  Arg arg = make(Kind::size, std::move(tensor));
  arg.integer = dim;
  return arg;
}

Arg Arg::arithmetic(Arg left, std::string op, Arg right) {
  return make(Kind::arithmetic, std::move(op), {std::move(left), std::move(right)});
}

Arg Arg::keyword(std::string name, Arg value) {
  return make(Kind::keyword, std::move(name), {std::move(value)});
}

int64_t apply_arithmetic(int64_t left, std::string_view op, int64_t right) {
  int64_t result = 0;
  bool fails = false;
  if (op == "+") {
    fails = __builtin_add_overflow(left, right, &result);
  } else if (op == "-") {
    fails = __builtin_sub_overflow(left, right, &result);
  } else if (op == "*") {
    fails = __builtin_mul_overflow(left, right, &result);
  } else if (right == 0 || (right == -1 && left == std::numeric_limits<int64_t>::min())) {
    fails = true;
  } else {
    const bool rounds_down = left % right != 0 && (left < 0) != (right < 0);
    result =
        op == "%" ? left % right + (rounds_down ? right : 0) : left / right - (rounds_down ? 1 : 0);
  }
  if (fails) throw std::domain_error(fmt::format("cannot compute {} {} {}", left, op, right));
  return result;
}

bool is_memory_format(std::string_view name) {
  return name == "contiguous_format" || name == "channels_last" || name == "channels_last_3d" ||
         name == "preserve_format";
}

bool is_quantized_dtype(std::string_view name) {
  return name == "quint8" || name == "qint8" || name == "qint32";
}

bool is_number_function(std::string_view name) {
  return name == "min" || name == "max" || name == "round";
}

bool is_size_expression(const Arg& arg) {
  if (arg.kind == Arg::Kind::arithmetic)
    return arg.text != "/" && std::ranges::all_of(arg.items, is_size_expression);
  return arg.kind == Arg::Kind::integer || arg.kind == Arg::Kind::size;
}

std::string to_text(const Arg& arg) {
  switch (arg.kind) {
    case Arg::Kind::none: return "None";
    case Arg::Kind::boolean: return arg.integer != 0 ? "True" : "False";
    case Arg::Kind::integer: return std::to_string(arg.integer);
    case Arg::Kind::real: return real_text(arg.real);
    case Arg::Kind::string: return dump(arg.text);  // Also a Python literal.
    case Arg::Kind::constant: return "torch." + arg.text;
    case Arg::Kind::tensor: return arg.text;
    case Arg::Kind::size: return fmt::format("{}.size({})", arg.text, arg.integer);
    case Arg::Kind::device: return arg.text + ".device";
    case Arg::Kind::list: return "[" + to_text(arg.items) + "]";
    case Arg::Kind::arithmetic:
      return fmt::format("{} {} {}", operand_text(arg.items[0], precedence(arg)), arg.text,
                         operand_text(arg.items[1], precedence(arg) + 1));
    case Arg::Kind::keyword: return arg.text + "=" + to_text(arg.items[0]);
    case Arg::Kind::function: return arg.text + "(" + to_text(arg.items) + ")";
  }
  throw std::logic_error("unknown kind of argument");
}

std::string to_text(const Args& args) {
  std::string text;
  for (const Arg& arg : args) text += (text.empty() ? "" : ", ") + to_text(arg);
  return text;
}

}  // namespace stridefuzz
