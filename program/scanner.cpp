#include "program/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace stridefuzz {

void Scanner::skip_blanks() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
}

size_t Scanner::word_length(std::string_view also) const {
  const auto belongs = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
           also.find(c) != std::string_view::npos;
  };
  return std::ranges::find_if_not(rest_, belongs) - rest_.begin();
}

bool Scanner::at_end() {
  skip_blanks();
  return rest_.empty() || rest_[0] == '#';
}

bool Scanner::at_word() {
  return !at_end() && (std::isalpha(static_cast<unsigned char>(rest_[0])) != 0 || rest_[0] == '_');
}

bool Scanner::at_string() { return !at_end() && rest_[0] == '"'; }

bool Scanner::accept(std::string_view punctuation) {
  skip_blanks();
  if (!rest_.starts_with(punctuation)) return false;
  rest_.remove_prefix(punctuation.size());
  return true;
}

bool Scanner::accept_word(std::string_view word) {
  skip_blanks();
  return word_length() == word.size() && accept(word);
}

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail_expecting(fmt::format("'{}'", punctuation));
}

void Scanner::expect_end() {
  if (!at_end()) fail_expecting("the end of the line");
}

std::string Scanner::word(std::string_view what, std::string_view also) {
  if (!at_word()) fail_expecting(what);
  std::string word(rest_.substr(0, word_length(also)));
  rest_.remove_prefix(word.size());
  return word;
}

int64_t Scanner::integer() {
  skip_blanks();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (error != std::errc()) {
    fail_expecting(error == std::errc::result_out_of_range ? "a 64-bit integer" : "an integer");
  }
  rest_.remove_prefix(end - rest_.data());
  return value;
}

Arg Scanner::number() {
  skip_blanks();
  double value = 0;
  const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (error != std::errc() || !std::isfinite(value)) fail_expecting("an argument");
  const std::string_view digits = rest_.substr(0, end - rest_.data());
  if (digits.find_first_of(".eE") == std::string_view::npos) return integer();
  rest_.remove_prefix(digits.size());
  return value;
}

std::string Scanner::string() {
  if (!at_string()) fail_expecting("a string in double quotes");
  size_t close = 1;
  while (close < rest_.size() && rest_[close] != '"') close += rest_[close] == '\\' ? 2 : 1;
  const auto literal = nlohmann::json::parse(rest_.substr(0, close + 1), nullptr, false);
  if (literal.is_discarded()) throw std::domain_error("malformed string");
  rest_.remove_prefix(close + 1);
  return literal.get<std::string>();
}

void Scanner::fail_expecting(std::string_view what) {
  constexpr size_t kShown = 20;
  if (at_end()) throw std::domain_error(fmt::format("expected {}, but the line ends", what));
  const nlohmann::json found = rest_.substr(0, std::min(rest_.find_first_of(" \r"), kShown));
  throw std::domain_error(
      fmt::format("expected {}, found {}", what,
                  found.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)));
}

}  // namespace stridefuzz
