#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "program/dtype.h"

namespace stridefuzz {

// One argument of a call. The text form and the Python source spell it the same way.
struct Arg {
  enum class Kind : uint8_t {
    none,
    boolean,     // integer is 0 or 1
    integer,     //
    real,        //
    string,      // "text"
    constant,    // torch.text: a dtype or a memory format
    tensor,      // the value named text
    size,        // text.size(integer)
    device,      // text.device
    list,        // [items]
    arithmetic,  // items[0] text items[1], on numbers: + - * / // %
    keyword,     // text=items[0]
    function,    // text(items), on numbers: min, max or round
  };

  Kind kind = Kind::none;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Arg> items;

  // Implicit, so that an operator's table entry reads like the call that it makes.
  Arg() = default;
  template <std::integral T>
  Arg(T value)
      : kind(std::same_as<T, bool> ? Kind::boolean : Kind::integer),
        integer(static_cast<int64_t>(value)) {}
  Arg(double value) : kind(Kind::real), real(value) {}
  Arg(DType dtype) : kind(Kind::constant), text(name_of(dtype)) {}
  Arg(const std::vector<int64_t>& values) : kind(Kind::list), items(values.begin(), values.end()) {}

  static Arg string(std::string text) { return make(Kind::string, std::move(text)); }
  static Arg constant(std::string name) { return make(Kind::constant, std::move(name)); }
  static Arg tensor(std::string name) { return make(Kind::tensor, std::move(name)); }
  static Arg size(std::string tensor, int64_t dim);
  static Arg device(std::string tensor) { return make(Kind::device, std::move(tensor)); }
  static Arg list(std::vector<Arg> items) { return make(Kind::list, "", std::move(items)); }
  static Arg arithmetic(Arg left, std::string op, Arg right);
  static Arg keyword(std::string name, Arg value);
  static Arg function(std::string name, std::vector<Arg> operands) {
    return make(Kind::function, std::move(name), std::move(operands));
  }

  bool names_a_value() const {
    return kind == Kind::tensor || kind == Kind::size || kind == Kind::device;
  }
  Arg& without_keyword() { return kind == Kind::keyword ? items[0] : *this; }
  const Arg& without_keyword() const { return kind == Kind::keyword ? items[0] : *this; }
  bool operator==(const Arg&) const = default;

 private:
  static Arg make(Kind kind, std::string text, std::vector<Arg> items = {});
};

using Args = std::vector<Arg>;

// Calls `action` on every argument, nested ones included, parents first.
template <typename ArgList, typename Action>
void for_each_arg(ArgList& args, const Action& action) {
  for (auto& arg : args) {
    action(arg);
    for_each_arg(arg.items, action);
  }
}

// Python's integer arithmetic. Throws std::domain_error on overflow or division by zero.
int64_t apply_arithmetic(int64_t left, std::string_view op, int64_t right);

bool is_memory_format(std::string_view name);
bool is_quantized_dtype(std::string_view name);
bool is_number_function(std::string_view name);

// Whether it is made of integers and sizes alone, with + - * // and %.
bool is_size_expression(const Arg& arg);

std::string to_text(const Arg& arg);
std::string to_text(const Args& args);

}  // namespace stridefuzz
