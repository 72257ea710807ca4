#include <regex>

#include "fuzz/workers/python_runner.h"
#include "generators/scenarios/construct.h"
#include "oracle/scenarios/users_case.h"
#include "program/build_info.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

Scenario scenario_of(uint64_t number, ScenarioKind kind) {
  SeededChoices choices(1, number);
  // Only with Inductor are there the modes that people deploy.
  const bool runs_inductor = number / constructs().size() % 3 > 0;
  return generate_scenario(choices, {.kind = kind, .runs_inductor = runs_inductor, .turn = number});
}

PythonRunner& worker_for_scenarios() {
  static PythonRunner runner({.python = std::string(kBuiltForPython), .device = "cpu"});
  return runner;
}

TEST(Scenarios, GoThroughEveryConstructAndLeaveNoHole) {
  const std::regex hole(R"(\$|<<|>>|\|\||%[a-zA-Z]\w)");
  std::set<std::string> seen;
  for (const ScenarioKind kind : {ScenarioKind::python, ScenarioKind::sequences}) {
    for (uint64_t number = 0; number < 2 * constructs().size(); ++number) {
      const Scenario scenario = scenario_of(number, kind);
      ASSERT_EQ(scenario, scenario_of(number, kind));
      ASSERT_FALSE(std::regex_search(scenario.source, hole)) << scenario.source;
      seen.merge(scenario.constructs());
    }
  }
  EXPECT_EQ(seen.size(), constructs().size());  // So no two have one name.
}

TEST(Scenarios, HaveEveryFormOfAConstructInOneRound) {
  size_t forms = 0;
  for (const Construct& x : constructs()) forms += x.change.empty() || x.is_deployed ? 0 : x.forms;
  std::string all;
  for (uint64_t turn = 0; turn < forms; ++turn) {
    SeededChoices choices(1, turn);
    all += generate_scenario(choices, {.kind = ScenarioKind::sequences, .turn = turn}).source;
  }
  for (const char* form :
       {"torch.addcmul(y, y, y, value=", ".lerp(-y, ", "leaky_relu(y, ", "y * round(",
        R"(.get("r", 5))", R"(.get("r", 7))", R"().index("p"))", ".keys() - {"})
    EXPECT_NE(all.find(form), std::string::npos) << form;
}

// Only compiled code skips a mask's empty blocks, so a mask that belies its function would differ.
TEST(Scenarios, BroadcastABlockMaskOnlyIfItIgnoresTheBatchAndTheHead) {
  const std::regex broadcast(R"(create_block_mask\((.*), None, None, )");
  int masks = 0;
  for (uint64_t number = 0; number < 20 * constructs().size(); ++number) {
    const std::string source = scenario_of(number, ScenarioKind::sequences).source;
    std::smatch call;
    if (!std::regex_search(source, call, broadcast)) continue;
    ++masks;
    EXPECT_TRUE(call.str(1).ends_with("(0, 0, i, j)")) << call.str();
  }
  EXPECT_GT(masks, 0);
}

TEST(Scenarios, ChangeForACacheOnlyWhatAGraphMayHide) {
  std::set<std::string> keyed;
  std::set<std::string> changed;
  for (const Construct& x : constructs()) {
    if (x.is_in_cache_key) keyed.insert(x.name);
  }
  for (uint64_t turn = 0; turn < 2 * keyed.size(); ++turn) {
    SeededChoices choices(1, turn);
    const std::set<std::string> own =
        generate_scenario(choices, {.kind = ScenarioKind::sequences, .resets = true, .turn = turn})
            .constructs();
    for (const Construct& x : constructs()) {
      if (!x.change.empty() && own.contains(x.name)) changed.insert(x.name);
    }
  }
  EXPECT_EQ(changed, keyed);
}

// With no backend, only eager runs.
TEST(Scenarios, RunInEagerAlsoWithoutAnyOneConstruct) {
  std::set<std::string> sound;
  const auto error_in = [](const Scenario& scenario) {
    const std::string source = scenario_for_worker(scenario.source);
    return worker_for_scenarios().reply_to("compare_scenario",
                                           {{"source", source},
                                            {"backend", nullptr},
                                            {"has_caches", false},
                                            {"joins_kernels", false},
                                            {"watches_code", false}})["invalid"];
  };
  for (uint64_t number = 0; number < 6 * constructs().size(); ++number) {
    const Scenario scenario =
        scenario_of(number / 2, number % 2 == 0 ? ScenarioKind::python : ScenarioKind::sequences);
    const std::set<std::string> own = scenario.constructs();
    for (const Scenario& one : {scenario, scenario.without({*own.begin()})}) {
      const Json error = error_in(one);
      if (error.is_null()) sound.merge(one.constructs());
      for (const char* type : {"SyntaxError", "IndentationError", "NameError", "UnboundLocalError"})
        ASSERT_TRUE(error.is_null() || error["type"] != type) << error << "\n" << one.source;
    }
  }
  for (const Construct& construct : constructs())
    EXPECT_TRUE(sound.contains(construct.name)) << construct.name;
}

TEST(Scenarios, LoseAConstructWithAllThatIsInsideIt) {
  const Scenario scenario{"p\n" + with_constructs("if q:", "outer") + "\n" +
                          with_constructs("  r", "outer inner") + "\n"};
  EXPECT_EQ(scenario.constructs(), (std::set<std::string>{"inner", "outer"}));
  EXPECT_EQ(scenario.without({"outer"}).source, "p\n");
  EXPECT_EQ(scenario.without({"inner"}).constructs(), std::set<std::string>{"outer"});
}

TEST(Scenarios, AreMinimisedByStatementsBlocksAndExpressions) {
  const Scenario scenario{
      "def f(x):\n    y = x + 1\n    for i in range(2):\n        z = abs(guilty(x) * 2) - 1\n"
      "        y = z\n    return y\n"};
  const auto outline = [](const Scenario& x) {
    return worker_for_scenarios().inquire("outline", {{"source", x.source}});
  };
  const auto shows = [&](const Scenario& x) -> std::optional<size_t> {
    try {
      outline(x);
    } catch (const std::exception&) {
      return std::nullopt;
    }
    const bool has_it =
        x.source.starts_with("def") && x.source.find("guilty(") != std::string::npos;
    return has_it ? std::optional(SIZE_MAX) : std::nullopt;
  };
  const Scenario least = minimise_scenario(
      scenario,
      {[&](const Scenario& x) { return std::get<Json>(outline(x)); }, shows, [] { return true; }});
  EXPECT_EQ(worker_for_scenarios().reply_to("reformatted", {{"source", least.source}}),
            "def f(x):\n    z = guilty(x)\n");
}

TEST(Scenarios, MeetEntriesOfAnotherProcessAndOfSavedArtifacts) {
  const auto status_after = [](const std::string& first, const std::string& second) {
    const Scenario scenario{
        "def scenario(compile):\n    f = compile(lambda x: x + 1)\n    def call():\n"
        "        torch._dynamo.reset()\n        return f(torch.ones(3))\n    yield " +
        first + "\n    yield " + second + "\n"};
    const ScenarioVerdict judged = worker_for_scenarios().judge(scenario, Target::of("cached"));
    EXPECT_FALSE(judged.mismatch);
    return judged.verdict.status;
  };
  using enum Verdict::Status;
  EXPECT_EQ(status_after("None", "call()"), refused);
  EXPECT_EQ(status_after("in_another_process(call)()", "call()"), compared);
  EXPECT_EQ(status_after("call()", "from_artifacts(call)()"), compared);
}

TEST(Scenarios, AreNoFindingIfTheyFailOnlyInAFork) {
  const auto judged = [](const std::string& type) {
    return judge_scenario(
        {.steps = 2, .compiled_calls = 1, .cache_hits = 1, .error = Error{.type = type}},
        Target::of("cached"));
  };
  EXPECT_TRUE(judged("RuntimeError").mismatch);
  EXPECT_FALSE(judged("ChildProcessError").mismatch);
  EXPECT_FALSE(judged("ChildProcessError").verdict.exempted.empty());
}

TEST(UsersCase, KeepsItsLineNumbersAndBlamesTheLastStatementThatCures) {
  const std::string source =
      "def f(x):\n    idle(x)\n\n    prepare(x)\n    for i in x:\n        idle(x); idle(i)\n"
      "        guilty(x)\n    y = needed(x)\n    return y\n";
  const auto outline = [](const Scenario& x) {
    return worker_for_scenarios().reply_to("outline", {{"source", x.source}});
  };
  const auto run = [&](const std::string& x) {
    const auto has = [&](const char* text) { return x.find(text) != std::string::npos; };
    EXPECT_NO_THROW(outline({x})) << x;
    return has("prepare(") && has("guilty(") && has("needed(") ? Shows::bug : Shows::nothing;
  };
  const MinimisedCase least = minimise_case(source, {outline, run, [] { return true; }}).value();
  EXPECT_EQ(least.guilty_line, 7U) << least.source;
  EXPECT_TRUE(least.lines.contains(4) && least.lines.contains(8) && !least.lines.contains(2));
  EXPECT_FALSE(minimise_case("pass\n", {outline, run, [] { return true; }}));
}

ScenarioVerdict judged_with(const ScenarioDifference& difference, bool is_steady = true) {
  return judge_scenario({.steps = 2,
                         .compiled_calls = 2,
                         .differences = {difference},
                         .is_steady = is_steady,
                         .rounding = 0.01},
                        Target::of("aot_eager"));
}

TEST(Scenarios, DifferOnlyPastRoundingAndWhereEagerIsSteady) {
  const ScenarioDifference gross{"value", {"1", "2"}, 1, 7};
  EXPECT_EQ(judged_with(gross).mismatch.value().kind, Kind::value);
  EXPECT_EQ(judged_with(gross).line, 7);
  const ScenarioVerdict slight = judged_with({"value", {"1", "1.01"}, 0.01, 7});
  EXPECT_FALSE(slight.mismatch);
  EXPECT_EQ(slight.verdict.exempted.at(0).why, Exemption::unstable);
  EXPECT_EQ(judged_with(gross, false).verdict.exempted.at(0).why, Exemption::unrepeatable);
}

TEST(Scenarios, AreNotComparedUnlessCompiledCodeRanAndACacheWasHit) {
  const auto is_compared = [](const ScenarioRun& run, const char* pipeline) {
    return judge_scenario(run, Target::of(pipeline)).verdict.is_compared();
  };
  EXPECT_FALSE(is_compared({.steps = 2}, "aot_eager"));
  EXPECT_TRUE(is_compared({.steps = 2, .compiled_calls = 2}, "aot_eager"));
  EXPECT_FALSE(is_compared({.steps = 2, .compiled_calls = 2}, "cached"));
  EXPECT_TRUE(is_compared({.steps = 2, .compiled_calls = 2, .cache_hits = 1}, "cached"));
}

}  // namespace
}  // namespace stridefuzz
