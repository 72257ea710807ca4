// The worker that links LibTorch, so that the stridefuzz command itself need not.
// Its one argument is the device: cpu, cuda or auto.

#include <unistd.h>

#include <iostream>

#include "eager/evaluator.h"
#include "eager/libtorch.h"
#include "engine/native_runner.h"
#include "generators/features.h"
#include "generators/generate.h"
#include "oracle/blame/judge.h"
#include "program/text.h"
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
    send({{"progress", {{"program", to_text(tidied(program))}}}});
  }

  Evaluator& inner_;
};

Json generate_one(const Json& request, size_t number, const Policy& policy, NativeRunner& native,
                  Evaluator& plain) {
  JournalingEvaluator journaling(plain);
  Evaluator& evaluator = request.at("journal") ? journaling : plain;
  const bool has_bytes = !request.at("bytes").empty();
  const auto bytes = has_bytes ? request.at("bytes").at(number).get<std::vector<uint8_t>>()
                               : std::vector<uint8_t>();
  ByteChoices recorded(bytes);
  SeededChoices seeded(request.at("seed"), request.at("first").get<uint64_t>() + number);
  Choices& choices = has_bytes ? static_cast<Choices&>(recorded) : seeded;
  const Json& parents = request.at("parents");
  Features features;
  Features* const reached = request.at("features") ? &features : nullptr;
  const Program program = number < parents.size()
                              ? mutate(parse_program(parents[number].get<std::string>()), choices,
                                       evaluator, policy, reached)
                              : generate(choices, evaluator, policy, reached);
  Json reply{{"program", to_text(program)}};
  for (const Feature feature : features) reply["features"].push_back(feature.bits);
  // Nearly every program passes, and then no observation has to cross the pipe.
  if (request.at("screen")) {
    native.every_node = false;
    const Verdict verdict = judge(native, program, Target::in_engine());
    if (verdict.hits.empty()) reply["status"] = verdict.status;
  }
  return reply;
}

Json answer(const Json& request, NativeRunner native, Evaluator& evaluator) {
  native.faults = request.at("faults");
  if (request.contains("run")) {
    native.on_side = [](Side side) { send({{"progress", {{"side", side}}}}); };
    return native.run(parse_program(request.at("run").get<std::string>()), Target::in_engine())
        .runs;
  }
  if (!request.contains("describe")) {
    const Policy policy = request.at("policy");
    Json programs = Json::array();
    while (programs.size() < request.at("count").get<size_t>()) {
      programs.push_back(generate_one(request, programs.size(), policy, native, evaluator));
    }
    return programs;
  }
  try {
    return {{"text", native.describe(parse_program(request.at("describe").get<std::string>()))}};
  } catch (const std::domain_error& error) {
    return {{"refusal", error.what()}};
  }
}

void serve(std::string_view device) {
  const std::unique_ptr<Evaluator> evaluator = make_libtorch_evaluator();
  const std::string why_no_cuda = device == "cpu" ? "it was not asked for" : enable_cuda();
  NativeRunner native;
  native.device = why_no_cuda.empty() ? "cuda" : "cpu";
  send({{"ready", {{"torch", libtorch_version()}, {"why_no_cuda", why_no_cuda}}},
        {"pid", getpid()}});
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    const Json reply = answer(request, native, *evaluator);
    const bool is_broken =
        why_no_cuda.empty() && reply.dump().find("CUDA error") != std::string::npos;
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
