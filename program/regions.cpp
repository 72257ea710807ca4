#include "program/regions.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace stridefuzz {
namespace {

constexpr std::string_view kRegionSpace = "higher_order.";
constexpr std::array<std::string_view, 3> kPartNames{"begin", "next", "end"};
constexpr auto kRegions = std::to_array<RegionInfo>({
    {RegionKind::checkpoint, "checkpoint", 1, "torch.utils.checkpoint.checkpoint"},
    {RegionKind::autocast, "autocast", 1, "torch.autocast", "enabled"},
    {RegionKind::cond, "cond", 2, "torch.cond"},
    {RegionKind::while_loop, "while_loop", 2, "torch.while_loop"},
    {RegionKind::scan, "scan", 1, "torch._higher_order_ops.scan"},
    {RegionKind::vmap, "vmap", 1, "torch.func.vmap", "in_dims"},
    {RegionKind::grad, "grad", 1, "torch.func.grad"},
    {RegionKind::jvp, "jvp", 1, "torch.func.jvp"},
    {RegionKind::function, "function", 2, "torch.autograd.Function"},
});

}  // namespace

std::span<const RegionInfo> region_table() { return kRegions; }

const RegionInfo& info_of(RegionKind kind) {
  return *std::ranges::find(kRegions, kind, &RegionInfo::kind);
}

std::optional<Delimiter> delimiter_of(const std::string& op) {
  if (!op.starts_with(kRegionSpace)) return std::nullopt;
  const auto* info = std::ranges::find(kRegions, short_name(op), &RegionInfo::name);
  const auto* part = std::ranges::find(kPartNames, op.substr(op.rfind('.') + 1));
  if (info == kRegions.end() || part == kPartNames.end()) return std::nullopt;
  return Delimiter{info->kind, static_cast<Delimiter::Part>(part - kPartNames.begin())};
}

std::string op_of(Delimiter delimiter) {
  return std::string(kRegionSpace) + std::string(info_of(delimiter.kind).name) + "." +
         std::string(kPartNames.at(static_cast<size_t>(delimiter.part)));
}

std::vector<Region> regions_of(const Program& program) {
  std::vector<Region> regions;
  std::vector<size_t> open;
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const std::optional<Delimiter> delimiter = delimiter_of(program.calls[index].op);
    if (!delimiter) continue;
    if (delimiter->part == Delimiter::Part::begin) {
      open.push_back(regions.size());
      regions.push_back({delimiter->kind});
    }
    if (open.empty()) continue;  // validate() says what is wrong.
    regions[open.back()].delimiters.push_back(index);
    if (delimiter->part == Delimiter::Part::end) open.pop_back();
  }
  return regions;
}

Region region_at(const Program& program, size_t index) {
  for (Region& region : regions_of(program)) {
    if (std::ranges::count(region.delimiters, index) > 0) return region;
  }
  throw std::logic_error("no region has a delimiter there");
}

bool has_regions(const Program& program) {
  return std::ranges::any_of(program.calls, is_delimiter);
}

std::vector<size_t> depths_of(const Program& program) {
  std::vector<size_t> depths;
  size_t depth = 0;
  for (const Call& call : program.calls) {
    const std::optional<Delimiter> delimiter = delimiter_of(call.op);
    if (delimiter && delimiter->part == Delimiter::Part::begin) ++depth;
    if (delimiter && delimiter->part == Delimiter::Part::end && depth > 0) --depth;
    depths.push_back(depth);
  }
  return depths;
}

std::vector<std::string> operands_for_parameters(RegionKind kind, const Call& begin) {
  std::vector<std::string> operands = begin.operands();
  if (kind == RegionKind::cond && !operands.empty()) operands.erase(operands.begin());
  if (kind == RegionKind::jvp) operands.resize(operands.size() / 2);
  return operands;
}

std::optional<int64_t> sliced_dim(RegionKind kind, const Call& begin, size_t parameter) {
  if (kind == RegionKind::scan && parameter == 1) return 0;
  if (kind != RegionKind::vmap) return std::nullopt;
  const Arg& last = begin.args.back();
  return last.kind == Arg::Kind::keyword ? last.items[0].integer : 0;
}

size_t results_due(const Program& program, const Region& region, size_t delimiter) {
  const auto taken_by = [&](size_t which) {
    return program.calls[region.delimiters[which]].operands().size();
  };
  const size_t parameters =
      operands_for_parameters(region.kind, program.calls[region.begin()]).size();
  if (delimiter == 0) return parameters;
  const bool is_end = delimiter == info_of(region.kind).blocks;
  switch (region.kind) {
    case RegionKind::function: return taken_by(1) + (is_end ? 0 : parameters);
    case RegionKind::grad: return parameters;
    case RegionKind::jvp: return 2 * taken_by(1);
    default: return is_end ? taken_by(delimiter) : parameters;
  }
}

}  // namespace stridefuzz
