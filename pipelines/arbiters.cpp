#include "pipelines/arbiters.h"

#include "pipelines/sources.h"

namespace stridefuzz {
namespace {

Pipeline arbiter(const char* name, const char* subject, std::string_view source) {
  return {.name = name,
          .words = {.subject = subject, .stage = "eager kernel"},
          .code = {.sources = {source}},
          .effort = {.static_batch = 1},
          .role = {.checks_eager = true},
          .promises = {.keeps_layouts = false}};
}

}  // namespace

Target on_contiguous_tensors() {
  static const Pipeline kPipeline =
      arbiter("contiguous", "eager on contiguous tensors", embedded::contiguous_py);
  return {&kPipeline};
}

Target by_finite_differences() {
  static const Pipeline kPipeline = arbiter(
      "finite differences", "a gradient by finite differences", embedded::finite_differences_py);
  return {&kPipeline};
}

}  // namespace stridefuzz
