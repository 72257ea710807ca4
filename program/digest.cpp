#include "program/digest.h"

#include <boost/crc.hpp>

namespace stridefuzz {

uint64_t digest_of(std::string_view text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

}  // namespace stridefuzz
