#include <gtest/gtest.h>

#include "pipelines/source.h"

namespace stridefuzz {
namespace {

TEST(Pipelines, NameOnlyPipelinesThatExist) {
  for (const Pipeline& x : pipelines()) {
    for (const auto& names :
         {x.kin.built_on, x.kin.overrides, x.kin.earlier_backends, x.kin.second_opinions}) {
      for (const std::string_view name : names) EXPECT_TRUE(pipeline_named(name)) << name;
    }
    EXPECT_TRUE(x.kin.stands_for.empty() || pipeline_named(x.kin.stands_for));
    EXPECT_TRUE(x.kin.witness_backend.empty() ||
                Target::of(x.kin.witness_backend).pipeline->is_compiler());
  }
  EXPECT_THROW(Target::of("make_fy"), std::logic_error);
}

TEST(Pipelines, GiveAReproThePlainestCall) {
  const auto [definitions, run] =
      source_for_repro(Target::of("inductor"), {.one_binding = true, .inputs = "copies"});
  EXPECT_EQ(definitions.body, "traced = torch.compile(program)\n\n\n");
  EXPECT_EQ(definitions.imports, std::set<std::string>{"import torch"});
  EXPECT_EQ(run, "\nactual = observe(traced, copies)\n");
}

constexpr std::string_view kTemplate = R"("""Docstring."""
import sys
import time
from typing import Any
import holes as hole

def f(x: Any, y: Any = None) -> Any:
    if hole.a and not hole.b:
        if x:
            hole.lines()
        else:
            sys.exit(hole.program)
    elif hole.a:
        return g(x, **hole.options)
    else:
        return time.time()
)";

PythonSource filled(bool a, bool b, const std::string& text = "") {
  return fill_template(kTemplate, {{"a", a}, {"b", b}, {"lines", text}, {"options", text}});
}

TEST(Template, LeavesTheBranchThatHoldsAndTheImportsThatItUses) {
  const PythonSource first = filled(true, false, "with x:\n    pass\n");
  EXPECT_EQ(first.body,
            "def f(x, y=None):\n    if x:\n        with x:\n            pass\n    else:\n        "
            "sys.exit(program)\n");
  EXPECT_EQ(first.imports, std::set<std::string>{"import sys"});
  EXPECT_EQ(filled(true, true).body, "def f(x, y=None):\n    return g(x)\n");
  EXPECT_EQ(filled(false, true).imports, std::set<std::string>{"import time"});
}

TEST(Template, KeepsAGivenTextAsItIs) {
  EXPECT_EQ(filled(true, true, "k='hole.lines $1: Any'").body,
            "def f(x, y=None):\n    return g(x, k='hole.lines $1: Any')\n");
}

}  // namespace
}  // namespace stridefuzz
