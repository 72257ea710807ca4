#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <span>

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

// libFuzzer's choices: a byte for each, so that changing one byte changes one decision. Beyond the
// last byte, every choice is the plainest.
class ByteChoices final : public Choices {
 public:
  explicit ByteChoices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  int64_t below(int64_t bound) override {
    uint64_t number = 0;
    for (int64_t reach = bound - 1; reach > 0 && !bytes_.empty(); reach >>= 8) {
      number = number << 8 | bytes_.front();
      bytes_ = bytes_.subspan(1);
    }
    return static_cast<int64_t>(number % static_cast<uint64_t>(bound));
  }

 private:
  std::span<const uint8_t> bytes_;
};

}  // namespace stridefuzz
