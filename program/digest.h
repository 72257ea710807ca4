#pragma once

#include <cstdint>
#include <string_view>

namespace stridefuzz {

// Campaign folders hold these, so it is the same in every build and release.
uint64_t digest_of(std::string_view text);

}  // namespace stridefuzz
