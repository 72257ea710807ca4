#pragma once

#include <deque>
#include <mutex>

#include "fuzz/sources/sources.h"
#include "fuzz/sources/turnstile.h"
#include "generators/coverage.h"

namespace stridefuzz {

// Chooses a campaign's programs. It gives the sources their turns, has several candidates made in
// each, and takes the most novel.
class Guide {
 public:
  // A source's weight is multiplied by this.
  using Boost = std::function<double(const Source&)>;

  // Programs are numbered from `first`. Jobs generate side by side, and choose in that order, but
  // pass over one that keeps them waiting for longer than `patience`. With no `boost`, the guide
  // depends on no verdict, so a seed gives the same programs with any number of jobs.
  Guide(uint64_t seed, uint64_t first, std::chrono::milliseconds patience, Boost boost = {})
      : seed_(seed), boost_(std::move(boost)), turnstile_(patience), count_(first) {}

  // What earlier runs have reached, and the texts of the programs that did.
  void inherit(const Features& features, const std::vector<std::string>& corpus);
  // To be called before the first program. With no `chosen`, all sources that apply get turns.
  // Throws UsageError if one of those has nothing to work with.
  void begin(Stock stock, const Policy& policy, const std::vector<std::string>& chosen = {});

  struct Next {
    uint64_t number = 0;
    Generated generated;
    const Source* source = nullptr;
    uint64_t turn = 0;  // Of a source of scenarios, which has generated nothing yet.
  };
  using Generate = std::function<std::vector<Generated>(const Order&)>;
  // Nothing if its number would be `limit`.
  std::optional<Next> next(const Generate& generate, const Policy& policy, uint64_t limit);

 private:
  struct Claim {
    const Source* source = nullptr;
    double weight = 0;
    uint64_t turns = 0;
    double credit = 0;
  };

  Claim& next_claim();
  std::vector<Program> parents_from_corpus(uint64_t number);
  Generated choose(const std::vector<Generated>& candidates, const Source& source);

  const uint64_t seed_;
  const Boost boost_;
  Turnstile turnstile_;
  std::mutex mutex_;
  uint64_t count_;
  Stock stock_;
  std::vector<Claim> claims_;
  Coverage coverage_;
  std::deque<Program> corpus_;
};

}  // namespace stridefuzz
