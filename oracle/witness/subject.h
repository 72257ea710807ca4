#pragma once

#include <string>
#include <variant>
#include <vector>

#include "program/program.h"

namespace stridefuzz {

// How a case is run as it is written.
struct CaseUse {
  bool is_random = false;
  bool has_harness = false;           // Its source ends with python/stridefuzz/harness.py.
  std::vector<std::string> keywords;  // Further ones for torch.compile.
  bool changes_only_buffers = false;
  // The user has asked for that. A watched call with the option `freezing` runs as it did.
  bool freezes = false;
};

// A user's Python, which shows a bug only as it is written.
struct Case {
  std::string source;
  Program outline;  // Its inputs, outputs and options, and its call if it makes only one.
  CaseUse use;
  std::string operands_file;      // To be copied beside the repro, which loads it.
  bool is_scenario = false;       // It is generated, and makes its own calls.
  bool shows_by_default = false;  // A scenario fails under plain torch.compile too.
  bool needs_setting = false;     // But only after it has changed one of Inductor's.
  Args literals;                  // The numbers and the dtypes that a scenario spells.
};

// What is compiled: a program or a case.
class Subject {
 public:
  Subject() = default;
  explicit Subject(Program program) : form_(std::move(program)) {}
  explicit Subject(Case written) : form_(std::move(written)) {}

  bool is_case() const { return std::holds_alternative<Case>(form_); }
  bool is_scenario() const { return is_case() && as_case().is_scenario; }
  // These throw std::bad_variant_access for a subject of the other form.
  const Program& program() const { return std::get<Program>(form_); }
  const Case& as_case() const { return std::get<Case>(form_); }

  // What both forms have. Only a program's outline can be run.
  const Program& outline() const { return is_case() ? as_case().outline : program(); }
  CaseUse use() const { return is_case() ? as_case().use : CaseUse(); }

 private:
  std::variant<Program, Case> form_;
};

}  // namespace stridefuzz
