#pragma once

#include <boost/crc.hpp>
#include <cstdint>
#include <string_view>

namespace stridefuzz {

// Campaign folders hold these, so it is the same in every build and release.
inline uint64_t digest_of(std::string_view text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

}  // namespace stridefuzz
