#include "fuzz/store/aliases.h"

namespace stridefuzz {

// No id has changed since release f0a9018. An entry reads {"roll-stride-half", "roll-stride"}.
std::multimap<std::string, std::string>& id_aliases() {
  static std::multimap<std::string, std::string> aliases{};
  return aliases;
}

}  // namespace stridefuzz
