#pragma once

#include <string>

#include "oracle/reduce/minimise.h"

namespace stridefuzz {

// A program in which a finding's cause gives wrong values or an error under torch.compile.
struct Witness {
  Program program;
  Target target;
  Mismatch evidence;
  std::string words;  // What it adds to the finding's program.
  bool is_caveat = false;
};

// Of so many runs of a repro, each in a fresh process.
struct FailureRate {
  int failures = 0;
  int tries = 0;
};

// The gravest first.
enum class Severity : uint8_t { crash, wrong_values, error, caveat, metadata };

std::string_view name_of(Severity severity);

// A minimised showing of a cause, with its blame settled.
struct Finding {
  Cause cause;
  Target target;
  Phase phase = Phase::forward;
  Mismatch evidence;
  Program program;
  std::string title;  // One sentence.
  bool caveat = false;
  // If only a case file as written shows it: that file's source. `program` is then its outline.
  std::string case_source;

  // The first stage that diverges, and the operator's rule there if that is in Python.
  std::string stage;
  std::optional<Place> rule;
  std::string condition;
  std::optional<Witness> witness;
  const Pipeline* first_backend = nullptr;  // Of torch.compile, in which it or its witness fails.
  std::optional<FailureRate> flaky;
  Labour minimising;
  std::string operands_file;  // To be copied beside the repro, which loads it.

  std::string id() const { return id_of(cause); }
  bool is_own_witness() const {
    return target.pipeline->is_compiler() &&
           (cause.kind == Kind::value || cause.kind == Kind::error);
  }
  bool rests_on_caveat() const { return caveat || (witness && witness->is_caveat); }
  Severity severity() const;
  // The witness, in the form from which a repro is written.
  Finding as_witnessed() const;
};

std::string title_of(const Finding& finding, std::string_view culprit);

// Returns nothing if a caller of the program could not see the fault.
std::optional<Finding> make_finding(const Specimen& minimised);

}  // namespace stridefuzz
