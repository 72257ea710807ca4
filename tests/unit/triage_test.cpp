// Which bug a hit is, and what it costs to tell.

#include "fuzz/triage/identify.h"
#include "fuzz/triage/queue.h"
#include "tests/unit/fake_inductor.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

bool has_dtype(const Program& program, DType dtype) { return program.inputs[0].dtype == dtype; }

class Identifying : public testing::Test {
 protected:
  // Each call takes the result of the one before it.
  Hit hit_in(const std::vector<std::string>& ops, const std::string& dtype = "float32") {
    std::string text = "input v0: " + dtype + "[3, 4]\n";
    for (size_t i = 0; i < ops.size(); ++i) {
      text += "v" + std::to_string(i + 1) + " = aten." + ops[i] + ".default(v" + std::to_string(i) +
              (ops[i].starts_with("cum") ? ", 0)\n" : ")\n");
    }
    const Program program = program_of(text + "output v" + std::to_string(ops.size()));
    return judge(pytorch_, tidied(program), Target::of("inductor")).hits.at(0);
  }

  // As a search does it. A new bug is taken to be confirmed.
  std::string id_for(Bugs& bugs, const Hit& hit) {
    pytorch_.compiles = 0;
    if (const auto bucket = recognised(bugs, hit, /*guesses=*/true)) return bucket->id;
    if (const auto bucket = recognised_by_step(pytorch_, bugs, hit)) return bucket->id;
    last_ = identify(pytorch_, bugs, hit, {});
    if (last_.outcome == Identified::Outcome::new_bug) bugs.settle(last_.id, true);
    return last_.id;
  }

  // What a later run is given with --known.
  static KnownFindings known_after(const Bugs& bugs) {
    KnownFindings known;
    bugs.for_each([&](const std::string& id, const Bug& bug) {
      known[id] = static_cast<const KnownFinding&>(bug);
      for (Trigger& trigger : known[id].triggers) trigger = parse_trigger(to_text(trigger)).value();
    });
    return known;
  }

  const CompilerStep exp_ = FakeInductor::lowering("aten.exp.default");
  FakeInductor pytorch_;
  Bugs bugs_{{}};
  Identified last_;
};

TEST_F(Identifying, GivesALoweringOneIdWhicheverOperatorLeadsToIt) {
  pytorch_.faults = {{exp_}};
  for (const char* first : {"sinh", "exp", "cosh"}) {
    Bugs bugs({});
    EXPECT_EQ(id_for(bugs, hit_in({"neg", first, "sin"}, "float16")), "exp-value-inductor");
    EXPECT_EQ(last_.location.component, "lowering");
    EXPECT_EQ(last_.hit.program.calls.size(), 1U);
  }
}

TEST_F(Identifying, TellsADecompositionFromTheLoweringThatItLeadsTo) {
  pytorch_.faults = {{{CompilerStep::Kind::decomposition, "aten.sinh.default"}}};
  EXPECT_EQ(id_for(bugs_, hit_in({"sinh", "exp"})), "sinh-value-inductor");
  EXPECT_EQ(last_.location.component, "decomposition");
}

TEST_F(Identifying, NamesTheConstructThatOnlyOneCodeGeneratorGetsWrong) {
  for (const char* op : {"aten.cumsum.default", "aten.cumprod.default"})
    pytorch_.faults.push_back({.step = FakeInductor::lowering(op), .is_only_in_cpp = true});
  EXPECT_EQ(id_for(bugs_, hit_in({"cumsum"})), "scan-value-inductor");
  EXPECT_EQ(last_.location.component, "code generator");
  EXPECT_EQ(id_for(bugs_, hit_in({"cumprod", "neg"})), "scan-value-inductor");
  EXPECT_EQ(last_.outcome, Identified::Outcome::old_bug);
  EXPECT_EQ(bugs_["scan-value-inductor"].triggers.size(), 2U);
}

TEST_F(Identifying, TakesOneCompileForAnotherTriggerOfAKnownBug) {
  pytorch_.faults = {{exp_}};
  id_for(bugs_, hit_in({"sinh"}));
  Bugs later(known_after(bugs_));
  EXPECT_EQ(id_for(later, hit_in({"neg", "cosh", "sin"})), "exp-value-inductor");
  EXPECT_EQ(pytorch_.compiles, 1);
  EXPECT_EQ(id_for(later, hit_in({"neg", "sinh"})), "exp-value-inductor");
  EXPECT_EQ(pytorch_.compiles, 0);
}

TEST_F(Identifying, LocatesAPatternBeforeItMinimisesAnything) {
  pytorch_.faults = {{{CompilerStep::Kind::pattern, "two_tangents"}}};
  Bugs bugs(KnownFindings{{"two_tangents-value-inductor", {}}});
  const Hit hit = hit_in({"neg", "tan", "sin", "tan"});
  pytorch_.compiles = 0;
  EXPECT_EQ(identify(pytorch_, bugs, hit, {.haste = Haste::pressed}).id,
            "two_tangents-value-inductor");
  EXPECT_EQ(pytorch_.compiles, 2);
}

TEST_F(Identifying, LetsNoKnownBugHideAnotherInTheSameProgram) {
  pytorch_.faults = {{exp_}};
  id_for(bugs_, hit_in({"sinh"}));
  pytorch_.faults.push_back({FakeInductor::lowering("aten.sin.default")});
  EXPECT_FALSE(recognised_by_step(pytorch_, bugs_, hit_in({"cosh", "sin"})));
}

TEST_F(Identifying, KeepsTwoBugsInOneFunctionApartByWhatTheyNeed) {
  pytorch_.faults = {{exp_, [](const Program& x) { return !has_dtype(x, DType::float32); }}};
  EXPECT_EQ(id_for(bugs_, hit_in({"exp"}, "float16")), "exp-value-inductor");
  pytorch_.faults = {{exp_, [](const Program& x) { return has_dtype(x, DType::float64); }}};
  EXPECT_EQ(id_for(bugs_, hit_in({"exp"}, "float64")), "exp-value-inductor");
  pytorch_.faults = {{exp_, [](const Program& x) { return has_dtype(x, DType::int32); }}};
  EXPECT_EQ(id_for(bugs_, hit_in({"exp"}, "int32")), "exp-value-inductor-integer");
}

TEST_F(Identifying, LetsNoPlainBugHideBehindOneThatNeedsARareDtype) {
  pytorch_.faults = {{exp_, [](const Program& x) { return has_dtype(x, DType::int32); }}};
  const std::string first = id_for(bugs_, hit_in({"exp"}, "int32"));
  pytorch_.faults = {{exp_}};
  for (const char* op : {"exp", "sinh"}) {
    Bugs later(known_after(bugs_));
    EXPECT_NE(id_for(later, hit_in({op})), first);
    EXPECT_EQ(last_.outcome, Identified::Outcome::new_bug);
  }
}

TEST_F(Identifying, TakesNoDtypeForANeedIfItOnlyMakesTheErrorLarger) {
  pytorch_.faults = {{.step = exp_, .error = 0.005},
                     {exp_, [](const Program& x) { return has_dtype(x, DType::float64); }}};
  EXPECT_EQ(id_for(bugs_, hit_in({"exp"}, "float64")), "exp-value-inductor");
  EXPECT_TRUE(has_dtype(last_.hit.program, DType::float64));
  EXPECT_EQ(id_for(bugs_, hit_in({"exp"})), "exp-value-inductor");
}

TEST_F(Identifying, LetsAnIdOfAnEarlierReleaseCoverItsOwnTriggerAlone) {
  pytorch_.faults = {{exp_}};
  const Pattern stale = parse_pattern("inductor/program-value-inductor/aten.tan.default");
  for (const KnownFinding& entry : {KnownFinding{}, KnownFinding{.patterns = {stale}}}) {
    Bugs bugs({{"sinh-value-inductor", entry}});
    EXPECT_EQ(id_for(bugs, hit_in({"sinh"})), "sinh-value-inductor");
    EXPECT_EQ(id_for(bugs, hit_in({"cosh"})), "exp-value-inductor");
    EXPECT_EQ(last_.outcome, Identified::Outcome::new_bug);
  }
  // This one was that of exp alone, and is now also the bug's.
  Bugs bugs({{"exp-value-inductor", {.patterns = {stale}}}});
  id_for(bugs, hit_in({"cosh"}));
  EXPECT_EQ(last_.outcome, Identified::Outcome::new_bug);
}

TEST_F(Identifying, JoinsTheFindingsOfAnEarlierReleaseInTheirBug) {
  pytorch_.faults = {{exp_}};
  for (const std::string op : {"sinh", "cosh"}) {
    Record earlier{op + "-value-inductor"};
    earlier.what.triggers = {{earlier.id}};
    bugs_.inherit(earlier);
    const Hit hit = hit_in({op});
    EXPECT_EQ(bugs_.join(earlier, hit, locate(pytorch_, hit)), "exp-value-inductor");
  }
  const std::vector<Trigger> triggers = bugs_["exp-value-inductor"].triggers;
  EXPECT_EQ(triggers.at(0).id, "sinh-value-inductor");
  EXPECT_EQ(triggers.at(1).id, "cosh-value-inductor");
  EXPECT_FALSE(bugs_["sinh-value-inductor"].takes_hits());
}

TEST_F(Identifying, HandsAnInterruptedHitBackAsFarAsItHasCome) {
  pytorch_.faults = {{exp_}};
  const Hit hit = hit_in({"neg", "sin", "cos", "exp", "tan", "abs"});
  int checks = 0;
  const Identified part =
      identify(pytorch_, bugs_, hit, {.may_go_on = [&] { return ++checks < 12; }});
  ASSERT_EQ(part.outcome, Identified::Outcome::interrupted);
  EXPECT_LT(part.hit.program.calls.size(), hit.program.calls.size());
  EXPECT_EQ(id_for(bugs_, part.hit), "exp-value-inductor");
}

class Queue : public testing::Test {
 protected:
  bool add(const std::string& id, Kind kind, const std::string& pipeline, bool has_op = false) {
    TriageJob job{
        id, {.symptom = name_of(kind), .pipeline = pipeline, .kind = name_of(kind)}, Hit()};
    if (has_op) job.hit->cause.op = "aten.neg.default";
    return queue_.add(job, [&](const std::string& own, const StoredJob& x) { stored_[own] = x; });
  }

  std::string take(Urgency least = Urgency::costly) {
    return queue_.take(least).value_or(TriageJob()).id;
  }

  TriageQueue queue_;
  StoredJobs stored_;
};

TEST_F(Queue, GivesTheGravestFirstAndThenTheCheapest) {
  add("f", Kind::accepts, "aot_eager");
  add("e", Kind::stride, "inductor");
  add("d", Kind::error, "inductor");
  add("c", Kind::stride, "fake");
  add("b", Kind::crash, "eager");
  add("a", Kind::value, "inductor");
  std::string order = take(Urgency::grave);
  order += take(Urgency::grave);
  EXPECT_EQ(take(Urgency::grave), "");
  order += take(Urgency::lesser);
  EXPECT_EQ(take(Urgency::lesser), "");
  for (int i = 0; i < 4; ++i) order += take();
  EXPECT_EQ(order, "abcdef");
}

TEST_F(Queue, StoresEachHitThatItTakesAndRefusesThosePastItsLimit) {
  ptrdiff_t taken = 0;
  for (int i = 0; i < 1000; ++i) taken += add(std::to_string(i), Kind::value, "inductor", true);
  EXPECT_EQ(taken, TriageQueue::kMostOfOneSymptom);
  EXPECT_EQ(std::ssize(stored_), taken);
  EXPECT_TRUE(add("another symptom", Kind::stride, "inductor"));
}

TEST_F(Queue, LetsOneJobAtATimeWorkOnAnOperatorsSymptom) {
  for (const char* id : {"a", "b"}) add(id, Kind::stride, "fake", /*has_op=*/true);
  const TriageJob first = queue_.take(Urgency::lesser).value();
  EXPECT_EQ(take(), "");
  queue_.put_back(first);
  EXPECT_EQ(take(), "a");
  queue_.finish("a");
  EXPECT_EQ(take(), "b");
}

}  // namespace
}  // namespace stridefuzz
