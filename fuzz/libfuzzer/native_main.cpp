// libFuzzer target: bytes become a program, which the native pipeline must get right.

#include <cstdlib>
#include <iostream>

#include "eager/evaluator.h"
#include "engine/native_runner.h"
#include "generators/generate.h"
#include "oracle/blame/judge.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// LibTorch is not instrumented, so libFuzzer is told here what a program has reached in it.
__attribute__((section("__libfuzzer_extra_counters"), used)) uint8_t features[1 << 16];

void check(std::span<const uint8_t> bytes) {
  static const std::unique_ptr<Evaluator> kEvaluator = make_libtorch_evaluator();
  ByteChoices choices(bytes);
  Features reached;
  const Program program = generate(choices, *kEvaluator, {.native_only = true}, &reached);
  for (const Feature feature : reached) features[feature.bits % sizeof(features)] = 1;
  NativeRunner native;
  native.every_node = false;
  if (const char* fault = std::getenv("STRIDEFUZZ_FAULT")) native.faults = {fault};
  for (const Hit& hit : judge(native, program, Target::in_engine()).hits) {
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
