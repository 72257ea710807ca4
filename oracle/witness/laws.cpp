#include "oracle/witness/laws.h"

#include <functional>
#include <numeric>

namespace stridefuzz {
namespace {

using Geometries = std::vector<Geometry>;
using Order = std::optional<Ints>;  // As Arrangement has it. Nothing if the law does not apply.

struct Candidate {
  Law law;
  std::function<Order(const LayoutProbe&)> order;
};

// With a stride of 0 where it is broadcast. Nothing if it cannot be.
std::optional<Ints> broadcast_strides(const Geometry& x, const Ints& sizes) {
  if (x.sizes.size() > sizes.size()) return std::nullopt;
  Ints strides(sizes.size());
  for (size_t own = 0, dim = sizes.size() - x.sizes.size(); own < x.sizes.size(); ++own, ++dim) {
    if (x.sizes[own] != sizes[dim] && x.sizes[own] != 1) return std::nullopt;
    strides[dim] = x.sizes[own] == sizes[dim] ? x.strides[own] : 0;
  }
  return strides;
}

// As TensorIterator orders dimensions: the first operand that tells two apart decides.
Ints order_by(const std::vector<Ints>& operands, const Ints& sizes) {
  const auto compare = [&](int64_t inner, int64_t outer) {
    for (const Ints& strides : operands) {
      if (strides[inner] == 0 || strides[outer] == 0) continue;
      if (strides[inner] != strides[outer]) return strides[inner] > strides[outer] ? 1 : -1;
      if (sizes[inner] > sizes[outer]) return 1;
    }
    return 0;
  };
  Ints inner_first(sizes.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  for (int64_t next = 1; next < std::ssize(sizes); ++next) {
    for (int64_t moving = next, other = next - 1; other >= 0; --other) {
      const int comparison = compare(inner_first[other], inner_first[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(inner_first[other], inner_first[std::exchange(moving, other)]);
    }
  }
  return {inner_first.rbegin(), inner_first.rend()};
}

bool lies_in(const Geometry& x, const Ints& order) {
  return same_significant_strides(x, geometry_of(x.sizes, normalised({.order = order})));
}

Order elementwise(const Geometries& operands, const Ints& sizes) {
  std::vector<Ints> strides;
  for (const Geometry& operand : operands) {
    const std::optional<Ints> own = broadcast_strides(operand, sizes);
    if (!own) return std::nullopt;
    strides.push_back(*own);
  }
  return order_by(strides, sizes);
}

// c10's is_channels_last_strides_2d and _3d.
bool suggests_channels_last(const Geometry& x) {
  if ((x.sizes.size() != 4 && x.sizes.size() != 5) || x.strides[1] == 0) return false;
  const Ints order = channels_last_order(x.sizes.size());
  int64_t least = x.strides[1];
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    if (x.strides[*dim] < least || (*dim == 0 && least == x.strides[1])) return false;
    least = x.strides[*dim] * x.sizes[*dim];
  }
  return true;
}

void add_laws_of_one(std::vector<Candidate>& laws, size_t index, const std::string& whose) {
  laws.push_back({{"suggest_memory_format of " + whose, "takes the memory format of " + whose},
                  [index](const LayoutProbe& x) -> Order {
                    if (index >= x.operands.size()) return std::nullopt;
                    const Geometry& own = x.operands[index];
                    const bool is_last =
                        suggests_channels_last(own) && own.sizes.size() == x.result.sizes.size();
                    return is_last ? channels_last_order(own.sizes.size()) : Ints{};
                  }});
  laws.push_back(
      {{"like " + whose, "keeps the order of " + whose}, [index](const LayoutProbe& x) -> Order {
         if (index >= x.operands.size()) return std::nullopt;
         const Geometry& own = x.operands[index];
         if (own.sizes.size() != x.result.sizes.size()) return std::nullopt;
         return order_by({own.strides}, own.sizes);
       }});
}

// `first` and `last` are operands that come before and after those from `rest` on.
Candidate elementwise_law(const std::string& name, const std::string& words, const Ints& first,
                          size_t rest, const Ints& last = {}) {
  return {{name, words}, [=](const LayoutProbe& x) -> Order {
            Geometries operands;
            const auto add = [&](int64_t index) {
              if (index < std::ssize(x.operands)) operands.push_back(x.operands[index]);
            };
            std::ranges::for_each(first, add);
            for (size_t index = rest; index < x.operands.size(); ++index)
              operands.push_back(x.operands[index]);
            std::ranges::for_each(last, add);
            return elementwise(operands, x.result.sizes);
          }};
}

// The plainest first.
std::vector<Candidate> candidates_for(Phase phase) {
  constexpr size_t kNoMore = SIZE_MAX;
  const std::string usual = "the operands' elementwise order";
  const std::string other = usual + ", ";
  std::vector<Candidate> laws{
      {{"contiguous", "returns contiguous"}, [](const LayoutProbe&) { return Ints{}; }}};
  if (phase == Phase::forward) {
    laws.push_back(elementwise_law(usual, "keeps the operands' order", {}, 0));
    add_laws_of_one(laws, 0, "the first operand");
    add_laws_of_one(laws, 1, "the second operand");
    laws.push_back(elementwise_law(other + "the first one last",
                                   "keeps the operands' order, and asks the first one last", {}, 1,
                                   {0}));
  } else {
    const char* keeps = "keeps the operands' order, and asks the incoming gradient first";
    const char* keeps_inputs = "keeps the operands' order, and asks the incoming gradient last";
    for (const Ints& saved : {Ints{}, Ints{1}, Ints{2}}) {
      const size_t rest = saved.empty() ? 2 : kNoMore;
      laws.push_back(
          elementwise_law(other + "the incoming gradient first", keeps, {0}, rest, saved));
      laws.push_back(
          elementwise_law(other + "the incoming gradient last", keeps_inputs, saved, rest, {0}));
    }
    add_laws_of_one(laws, 2, "the forward's input");
    add_laws_of_one(laws, 0, "the incoming gradient");
  }
  laws.push_back({{"column-major", "returns column-major matrices"}, [](const LayoutProbe& x) {
                    Ints order(x.result.sizes.size());
                    std::iota(order.begin(), order.end(), 0);
                    if (order.size() > 1) std::swap(order.back(), order[order.size() - 2]);
                    return order;
                  }});
  return laws;
}

}  // namespace

bool is_telling(const LayoutProbe& probe) {
  const auto has_elements = [](const Geometry& x) { return x.numel() > 0; };
  return std::ranges::count_if(probe.result.sizes, [](int64_t size) { return size > 1; }) > 1 &&
         has_elements(probe.result) && std::ranges::all_of(probe.operands, has_elements);
}

std::optional<Law> law_fitting(const std::vector<LayoutProbe>& probes, Phase phase) {
  for (const Candidate& candidate : candidates_for(phase)) {
    const auto follows = [&](const LayoutProbe& probe) {
      const Order order = candidate.order(probe);
      return order && lies_in(probe.result, *order);
    };
    if (std::ranges::all_of(probes, follows)) return candidate.law;
  }
  return std::nullopt;
}

}  // namespace stridefuzz
