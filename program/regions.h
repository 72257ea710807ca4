#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"

// A region is one or two blocks of calls that PyTorch is handed as functions. It lies in the list
// of calls, between delimiters that are written as calls, so whatever follows values from call to
// call follows them through a region too:
//
//   p, = higher_order.cond.begin(flag, x)   takes its operands, and names the block's parameters;
//     a = aten.sin.default(p)
//   q, = higher_order.cond.next(a)          takes the block's results, and opens the second;
//     b = aten.cos.default(q)
//   y, = higher_order.cond.end(b)           takes the block's results, and names the region's.
//
// docs/reference/programs.md says what each kind computes.
namespace stridefuzz {

enum class RegionKind : uint8_t {
  checkpoint,
  autocast,
  cond,
  while_loop,
  scan,
  vmap,
  grad,
  jvp,
  function
};

struct RegionInfo {
  RegionKind kind;
  std::string_view name;
  size_t blocks;
  std::string_view callee;   // In Python. A release of PyTorch may lack it.
  std::string_view keyword;  // The one that `begin` may have.
};

std::span<const RegionInfo> region_table();
const RegionInfo& info_of(RegionKind kind);

struct Delimiter {
  enum class Part : uint8_t { begin, next, end };

  RegionKind kind;
  Part part;
};

std::optional<Delimiter> delimiter_of(const std::string& op);
std::string op_of(Delimiter delimiter);
inline bool is_delimiter(const Call& call) { return delimiter_of(call.op).has_value(); }

struct Region {
  RegionKind kind;
  std::vector<size_t> delimiters;  // Among the calls. One that is still open lacks its last.

  size_t begin() const { return delimiters.front(); }
  size_t end() const { return delimiters.back(); }
};

// In the order in which they begin, so an outer one comes first.
std::vector<Region> regions_of(const Program& program);
// The one that has a delimiter at this index.
Region region_at(const Program& program, size_t index);
bool has_regions(const Program& program);
// For each call, the number of blocks round its results.
std::vector<size_t> depths_of(const Program& program);

// The operands of `begin` that a block's parameters stand for. Those of vmap, and the second of
// scan, stand for one slice.
std::vector<std::string> operands_for_parameters(RegionKind kind, const Call& begin);
// The dimension along which the parameter is such a slice, if it is one.
std::optional<int64_t> sliced_dim(RegionKind kind, const Call& begin, size_t parameter);
// How many names the region's last delimiter so far must have, given what they all take.
size_t results_due(const Program& program, const Region& region, size_t delimiter);

// The name of the Python function for the block that this delimiter opens.
inline std::string block_name(const Call& opener) { return "block_" + opener.results.at(0); }

}  // namespace stridefuzz
