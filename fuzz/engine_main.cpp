// The worker that links LibTorch, so that the stridefuzz command itself need not.

#include <unistd.h>

#include <iostream>

#include "eager/evaluator.h"
#include "fuzz/worker.h"
#include "generators/generate.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

using Json = Worker::Json;

void send(const Json& message) { std::cout << '\n' << kRecordSeparator << message << std::endl; }

// Tells the supervisor of each program before it runs, so that a crash leaves one behind.
class JournalingEvaluator final : public Evaluator {
 public:
  explicit JournalingEvaluator(Evaluator& inner) : inner_(inner) {}

  void reset() override { inner_.reset(); }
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
    send({{"progress", {{"program", to_text(tidied(program))}}}});
  }

  Evaluator& inner_;
};

void serve() {
  const std::unique_ptr<Evaluator> plain = make_libtorch_evaluator();
  JournalingEvaluator journaling(*plain);
  send({{"ready", Json::object()}, {"pid", getpid()}});
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    SeededChoices choices(request.at("seed"), request.at("index"));
    Evaluator& evaluator = request.at("journal") ? journaling : *plain;
    const Program program = generate(choices, evaluator, {.ops = request.at("ops")});
    send({{"id", request.at("id")}, {"reply", to_text(program)}});
  }
}

}  // namespace
}  // namespace stridefuzz

int main() {
  std::ios::sync_with_stdio(false);
  stridefuzz::serve();
}
