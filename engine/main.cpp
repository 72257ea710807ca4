// The worker that links LibTorch, so that the stridefuzz command itself need not.
// Its one argument is the device: cpu, cuda or auto.

#include <unistd.h>

#include <iostream>

#include "eager/evaluator.h"
#include "eager/libtorch.h"
#include "engine/native_runner.h"
#include "generators/generate.h"
#include "generators/schemas.h"
#include "kernels/kernels.h"
#include "protocol/messages.h"

namespace stridefuzz {
namespace {

void send(const Json& message) {
  std::cout << '\n' << kRecordSeparator << dump(message) << std::endl;
}

// Tells the supervisor of each program before it runs, so that a crash leaves one behind.
class JournalingEvaluator final : public Evaluator {
 public:
  explicit JournalingEvaluator(Evaluator& inner) : inner_(inner) {}

  void restart(const Program& program) override { inner_.restart(program); }
  Value define_last_input(const Program& program) override {
    return inner_.define_last_input(program);
  }
  std::optional<Results> run_last_call(const Program& program, int64_t max_elements) override {
    Program so_far = program;
    so_far.outputs = {{program.calls.back().results[0]}};
    note(so_far);
    return inner_.run_last_call(program, max_elements);
  }
  bool backward_runs(const Program& program) override {
    note(program);
    return inner_.backward_runs(program);
  }

 private:
  static void note(const Program& program) {
    send({{"progress", validate(tidied(program)) ? Generated() : Generated{tidied(program)}}});
  }

  Evaluator& inner_;
};

Generated generate_screened(const Order& order, size_t number, NativeRunner& native,
                            Evaluator& plain) {
  JournalingEvaluator journaling(plain);
  Generated made = generate_one(order, number, order.keeps_journal ? journaling : plain);
  // Nearly every program passes, and then no observation has to cross the pipe.
  if (order.screens && made.program) {
    native.every_node = false;
    const Verdict verdict = judge(native, *made.program, Target::in_engine());
    if (verdict.hits.empty()) made.native_verdict = verdict;
  }
  return made;
}

Json answer(const Json& request, NativeRunner native, Evaluator& evaluator) {
  native.faults = request.at("faults");
  if (request.contains("on_cpu")) native.device = "cpu";
  if (request.contains("run")) {
    native.on_side = [](Side side) { send({{"progress", {{"side", side}}}}); };
    return native.run(request.at("run"), Target::in_engine()).runs;
  }
  if (request.contains("generate")) {
    const Order order = request.at("generate");
    std::vector<Generated> all;
    while (all.size() < order.count)
      all.push_back(generate_screened(order, all.size(), native, evaluator));
    return all;
  }
  try {
    return {{"text", native.describe(request.at("describe"))}};
  } catch (const std::domain_error& error) {
    return {{"refusal", error.what()}};
  }
}

void serve(std::string_view device) {
  schemas();  // Reading them tells the facts of operators that operators.json lacks.
  const std::unique_ptr<Evaluator> evaluator = make_libtorch_evaluator();
  const std::string why_no_cuda = device == "cpu" ? "it was not asked for" : enable_cuda();
  NativeRunner native;
  native.device = why_no_cuda.empty() ? "cuda" : "cpu";
  send({{"ready", {{"torch", libtorch_version()}, {"why_no_cuda", why_no_cuda}}},
        {"pid", getpid()}});
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    const Json reply = answer(request, native, *evaluator);
    const bool is_broken = why_no_cuda.empty() && !is_on_mock() && !kernels::is_cuda_alive();
    send({{"id", request.at("id")}, {"reply", reply}, {"retire", is_broken}});
  }
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    stridefuzz::serve(argc > 1 ? argv[1] : "cpu");
  } catch (const std::exception& error) {
    std::cerr << error.what() << std::endl;
    return EXIT_FAILURE;
  }
}
