// libFuzzer target: bytes become a program, which the native pipeline must get right.

#include <cstdlib>
#include <functional>
#include <iostream>

#include "eager/evaluator.h"
#include "engine/native_runner.h"
#include "generators/generate.h"
#include "oracle/judge.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// LibTorch is not instrumented, so libFuzzer is told here what a program has reached in it.
__attribute__((section("__libfuzzer_extra_counters"), used)) uint8_t features[1 << 16];

void note(const std::string& feature) {
  features[std::hash<std::string>()(feature) % sizeof(features)] = 1;
}

std::string layout_class(const Input& input) {
  const auto& layout = std::get<Arrangement>(input.layout);
  return memory_format_of(layout.order) + (layout.order.empty() ? "" : " permuted") +
         (std::ranges::count(layout.step, 0) > 0 ? " expanded"
          : layout.is_dense()                    ? ""
                                                 : " sliced");
}

// Each operator with the layout and dtype of each input that it takes, and with each producer.
void note_features(const Program& program) {
  std::map<std::string, std::string> origins;
  for (const Input& input : program.inputs)
    origins[input.name] = layout_class(input) + std::string(name_of(input.dtype));
  for (const Call& call : program.calls) {
    for_each_arg(call.args, [&](const Arg& arg) {
      if (arg.kind == Arg::Kind::tensor) note(call.op + origins.at(arg.text));
    });
    if (program.has_backward()) note(call.op + " backward");
    for (const std::string& result : call.results) origins[result] = call.op;
  }
}

void check(std::span<const uint8_t> bytes) {
  static const std::unique_ptr<Evaluator> kEvaluator = make_libtorch_evaluator();
  ByteChoices choices(bytes);
  const Program program = generate(choices, *kEvaluator);
  note_features(program);
  NativeRunner native;
  native.every_node = false;
  if (const char* fault = std::getenv("STRIDEFUZZ_FAULT")) native.faults = {fault};
  for (const Hit& hit : judge(native, program, Target::of("native")).hits) {
    std::cerr << to_text(program) << id_of(hit.cause) << ": eager " << hit.evidence->eager
              << ", native " << hit.evidence->traced << std::endl;
    std::abort();
  }
}

}  // namespace
}  // namespace stridefuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  stridefuzz::check({data, size});
  return 0;
}
