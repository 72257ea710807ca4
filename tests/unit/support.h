#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <ostream>
#include <sstream>

#include "eager/evaluator.h"
#include "generators/arbitrary.h"
#include "program/text.h"

namespace stridefuzz {

inline std::ostream& operator<<(std::ostream& out, const Program& program) {
  return out << '\n' << to_text(program);
}

inline Evaluator& libtorch() {
  static const std::unique_ptr<Evaluator> kEvaluator = make_libtorch_evaluator();
  return *kEvaluator;
}

inline Program generated(uint64_t index, const Policy& policy = {}) {
  SeededChoices choices(1, index);
  return generate(choices, libtorch(), policy);
}

// As the generator would tell them, had it made the program.
inline Features features_of(const Program& program) {
  const Policy policy;
  Draft draft(libtorch(), program.bindings, policy);
  Draft::Renames renames;
  for (const Input& input : program.inputs) draft.adopt(input, renames);
  for (const Call& call : program.calls) draft.adopt(call, renames);
  return features_of(draft, std::ranges::any_of(program.inputs, &Input::requires_grad));
}

// A program from its statements alone.
inline Program program_of(const std::string& statements) {
  return parse_program("stridefuzz program 1\n" + statements, "p.sfz");
}

// Checks a RapidCheck property on the same cases in every run.
template <typename Property>
void for_all(int cases, Property property) {
  rc::detail::TestParams params;
  params.seed = 20;
  params.maxSuccess = cases;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace stridefuzz
