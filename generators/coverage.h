#pragma once

#include <array>
#include <unordered_map>

#include "generators/features.h"

namespace stridefuzz {

// How often each feature has been reached.
class Coverage {
 public:
  // A program's fixed cost is that of `overhead` calls.
  explicit Coverage(double worth_of_minor = 0.6, double overhead = 6)
      : worth_of_minor_(worth_of_minor), overhead_(overhead) {}

  // True if one of the features is new.
  bool add(const Features& features) {
    const size_t before = counts_.size();
    for (const Feature feature : features) {
      if (counts_[feature.bits]++ == 0) ++distinct_.at(static_cast<size_t>(feature.kind()));
    }
    return counts_.size() > before;
  }

  // What checking a program with these features and so many calls would add, for its cost.
  double novelty_of(const Features& features, size_t calls) const {
    constexpr std::array<double, Feature::kKinds> kWorth{6, 4, 2, 2, 1, 6};
    double worth = 0;
    for (const Feature feature : features) {
      const auto found = counts_.find(feature.bits);
      const double times = found == counts_.end() ? 1 : 1 + found->second;
      // Whether a write goes wrong also hangs on sizes and offsets, so it is worth repeating.
      const double staleness = feature.kind() == Feature::Kind::write ? times : times * times;
      worth += kWorth.at(static_cast<size_t>(feature.kind())) *
               (feature.is_minor() ? worth_of_minor_ : 1) / staleness;
    }
    return worth / (static_cast<double>(calls) + overhead_);
  }

  // How new its features are on average. Their number says more of its cost than of its worth.
  double freshness_of(const Features& features) const {
    return novelty_of(features, 0) / static_cast<double>(std::max<size_t>(features.size(), 1));
  }

  uint64_t distinct(Feature::Kind kind) const { return distinct_.at(static_cast<size_t>(kind)); }

 private:
  double worth_of_minor_;
  double overhead_;
  std::unordered_map<uint64_t, uint32_t> counts_;
  std::array<uint64_t, Feature::kKinds> distinct_{};
};

}  // namespace stridefuzz
