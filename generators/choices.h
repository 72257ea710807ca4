#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>

namespace stridefuzz {

// The one source of every decision that the generator takes. Zero is always the plainest option,
// so that a source which shrinks its numbers shrinks the program.
class Choices {
 public:
  virtual ~Choices() = default;
  // A number from 0 up to `bound`, which is positive and excluded.
  virtual int64_t below(int64_t bound) = 0;
};

// A campaign's choices. Each index has a stream of its own, so a program does not depend on which
// job made it, or on what that job made before.
class SeededChoices final : public Choices {
 public:
  SeededChoices(uint64_t seed, uint64_t index) : random_(rc::Random::Key{seed, index, 0, 0}) {}

  int64_t below(int64_t bound) override {
    return static_cast<int64_t>(random_.next() % static_cast<uint64_t>(bound));
  }

 private:
  rc::Random random_;
};

}  // namespace stridefuzz
