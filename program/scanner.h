#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "program/arg.h"

namespace stridefuzz {

// Reads the tokens of one line of a program file. Errors are thrown as std::domain_error.
class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  // True at the end of the line, or at a comment.
  bool at_end();
  bool at_word();
  bool at_string();

  // These consume the token if it comes next.
  bool accept(std::string_view punctuation);
  bool accept_word(std::string_view word);

  void expect(std::string_view punctuation);
  void expect_end();
  // `what` names the token in the error. `also` lists further characters that it may hold.
  std::string word(std::string_view what, std::string_view also = "");
  int64_t integer();
  Arg number();
  std::string string();

  // Reads "item, item" up to `close`, with a trailing comma or without.
  template <typename ReadItem>
  void items_until(std::string_view close, const ReadItem& read_item) {
    while (!accept(close)) {
      read_item();
      if (accept(close)) return;
      if (!accept(",")) fail_expecting("',' or '" + std::string(close) + "'");
    }
  }

  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  void skip_blanks();
  size_t word_length(std::string_view also = "") const;

  std::string_view rest_;
};

}  // namespace stridefuzz
