#pragma once

#include <set>
#include <string>

#include "generators/choices.h"

namespace stridefuzz {

// Python that defines the generator scenario(compile). It sets some state up, has one function
// compiled, calls that again and again, and yields what each call has returned or changed.
struct Scenario {
  // A line ends in a comment with the names of the constructs that it is in, the innermost last.
  std::string source;

  std::set<std::string> constructs() const;
  Scenario without(const std::set<std::string>& constructs) const;
  bool operator==(const Scenario&) const = default;
};

// The line that spares Inductor its kernels. A bug that needs it is none of default torch.compile.
inline constexpr const char* kFallbackConstruct = "fallback_by_default";

// `names` has spaces between them.
std::string with_constructs(const std::string& line, const std::string& names);

enum class ScenarioKind : uint8_t {
  python,     // Many constructs, and few calls.
  sequences,  // Many calls, with one change between each two.
};

struct ScenarioWish {
  ScenarioKind kind = ScenarioKind::python;
  bool runs_aot_autograd = false;
  bool runs_inductor = false;
  bool resets = false;  // Each call is compiled anew, so that only a cache can save the work.
  // It has the forms of constructs whose turn this is, so that a run goes through them all.
  uint64_t turn = 0;
  uint64_t seed = 0;  // Of their order.
};

Scenario generate_scenario(Choices& choices, const ScenarioWish& wish);

}  // namespace stridefuzz
