// A seed gives the same programs with LibTorch and with Python.

#include "fuzz/os/paths.h"
#include "fuzz/sources/sources.h"
#include "fuzz/workers/engine_client.h"
#include "fuzz/workers/worker_evaluator.h"
#include "tests/unit/support.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kTurnsOfEachSource = 25;

Worker& python_evaluator() {
  static Worker worker({std::string(kBuiltForPython), python_launcher(), "evaluator"}, {}, {});
  return worker;
}

void expect_the_same(const Order& order, const std::string& what) {
  const std::vector<Generated> in_python = generate_in(python_evaluator(), "cpu", order);
  // Some calls crash eager, so LibTorch too has a process of its own.
  static EngineClient engine({.device = "cpu"});
  const std::vector<Generated> in_libtorch = engine.generate(order);
  for (size_t i = 0; i < order.count; ++i) {
    ASSERT_EQ(to_text(in_python[i].program.value()), to_text(in_libtorch[i].program.value()))
        << what;
    ASSERT_TRUE(in_python[i].features == in_libtorch[i].features) << what;
  }
}

TEST(Evaluators, GiveTheSameProgramsFromEachSource) {
  const Policy policy;
  Stock stock = stock_for({Target::default_compiler()}, policy, 1);
  stock.sweeps_kernels = stock.takes_blocks = true;
  for (const Source& source : sources()) {
    if (source.scenarios || !source.applies(stock)) continue;
    const uint64_t turns = kTurnsOfEachSource / (source.is(SourceTrait::only_kernels) ? 8 : 1);
    for (uint64_t turn = 0; turn < turns; ++turn) {
      Order order = source.order({stock, policy, 1, turn, turn});
      order.with_features = true;
      expect_the_same(order, source.name + ", turn " + std::to_string(turn));
    }
  }
}

TEST(Evaluators, GiveTheSameMutants) {
  Order order{.seed = 2, .count = 60};
  while (order.parents.size() < order.count)
    order.parents.push_back(generated(order.parents.size()));
  expect_the_same(order, "mutants");
}

TEST(Evaluators, UseTheValuesThatAnInputIsGiven) {
  const Program program = parse_program(
      "stridefuzz program 4\ninput x: float32[3]\ninput i: int64[2] values=[2, 7]\n"
      "y = aten.index_select.default(x, 0, i)\noutput y\n");
  WorkerEvaluator in_python(python_evaluator(), "cpu");
  for (Evaluator* evaluator : {&libtorch(), static_cast<Evaluator*>(&in_python)}) {
    for (const int64_t index : {1, 7}) {
      Program whole = program;
      whole.inputs[1].values[1] = index;
      Program before = whole;
      before.calls.clear();
      evaluator->restart(before);
      EXPECT_EQ(evaluator->run_last_call(whole, 100).has_value(), index < 3);
    }
  }
}

}  // namespace
}  // namespace stridefuzz
