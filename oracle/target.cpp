#include "oracle/target.h"

#include <algorithm>
#include <array>

namespace stridefuzz {
namespace {

constexpr Pipeline kEager{"eager", "eager mode", Exposure::steps, 1, 0};
constexpr std::array kPipelines{
    Pipeline{"fake", "FakeTensor", Exposure::nodes, 1, 10},
    Pipeline{"decomp", "the decomposition", Exposure::steps, 1, 0},
    Pipeline{"relayout", "eager on contiguous operands", Exposure::steps, 3, 0},
    // It costs far less. But at its true cost, the others would see few of the programs.
    Pipeline{"native", "the native pipeline", Exposure::checks, 1, 0},
    Pipeline{"aot_eager", "torch.compile with aot_eager", Exposure::results, 15, 40},
};

}  // namespace

std::span<const Pipeline> pipelines() { return kPipelines; }

const Pipeline* pipeline_named(std::string_view name) {
  if (name == kEager.name) return &kEager;
  const auto* found = std::ranges::find(kPipelines, name, &Pipeline::name);
  return found == kPipelines.end() ? nullptr : found;
}

}  // namespace stridefuzz
