#include "oracle/target.h"

#include <algorithm>
#include <array>

namespace stridefuzz {
namespace {

constexpr Pipeline kEager{"eager", "eager mode", true, 1, 0};
constexpr std::array kPipelines{
    Pipeline{"fake", "FakeTensor", true, 1, 10},
    Pipeline{"decomp", "the decomposition", true, 1, 0},
    Pipeline{"aot_eager", "torch.compile with aot_eager", false, 15, 40},
};

}  // namespace

std::span<const Pipeline> pipelines() { return kPipelines; }

const Pipeline* pipeline_named(std::string_view name) {
  if (name == kEager.name) return &kEager;
  const auto* found = std::ranges::find(kPipelines, name, &Pipeline::name);
  return found == kPipelines.end() ? nullptr : found;
}

}  // namespace stridefuzz
