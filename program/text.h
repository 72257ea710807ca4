#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "program/program.h"

// The text form of a program, which docs/reference/programs.md describes.
namespace stridefuzz {

// Version 2 adds options, and versions 3 to 5 what docs/reference/programs.md says. A program is
// written in the least version that can hold it, so that older releases read all that they can.
inline constexpr int kProgramFormatVersion = 5;
inline constexpr std::string_view kProgramExtension = ".sfz";

struct ParseError : std::runtime_error {
  using std::runtime_error::runtime_error;
  ParseError(const std::string& file, size_t line, const std::string& cause)
      : std::runtime_error(file + ":" + std::to_string(line) + ": " + cause),
        line(line),
        cause(cause) {}

  size_t line = 0;
  std::string cause;
};

// Whether an input or a call needs version 3 or a later one.
bool has_later_constructs(const Program& program);
int format_version_of(const Program& program);
std::string to_text(const Program& program);

// These return a program that validate() accepts, or throw ParseError.
Program parse_program(std::string_view text, const std::string& file_name = "<text>");
Program read_program(const std::filesystem::path& path);

// NAME=VALUE, where a string needs no quotes. Throws std::domain_error.
CompilerOptions::value_type parse_option(std::string_view text);
std::string to_text(const CompilerOptions& options);

// A whole statement, as in: requires import="my_ops" shapes="dynamic". Empty for none.
inline constexpr std::string_view kRequires = "requires";
std::string to_text(const Prerequisites& prerequisites);
// Throws std::domain_error.
Prerequisites parse_prerequisites(std::string_view statement);

// What stands left of a call's "=".
std::string results_text(const Call& call);

}  // namespace stridefuzz
