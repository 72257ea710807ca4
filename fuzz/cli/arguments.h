#pragma once

#include <boost/program_options.hpp>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string_view>

#include "fuzz/cli/options.h"

namespace stridefuzz {

// The options that a command was given. Each is read as text and converted here, since Boost would
// take "-1" for a huge unsigned number. A wrong value throws UsageError.
class Arguments {
 public:
  // Returns nothing once it has answered --help. Words that are no option go to paths().
  static std::optional<Arguments> parse(const Words& words, std::string_view usage,
                                        boost::program_options::options_description options,
                                        bool takes_paths = false);

  bool has(const char* name) const { return values_.count(name) > 0; }
  Words paths(const char* name = "path") const;
  std::string text(const char* name, std::string_view otherwise = "") const;
  Words list(const char* name) const;
  std::optional<uint64_t> number(const char* name, uint64_t least, uint64_t most) const;
  std::optional<std::chrono::milliseconds> duration(const char* name) const;

  [[noreturn]] void refuse(const char* name, std::string_view wanted) const;

 private:
  boost::program_options::variables_map values_;
};

inline constexpr int kCampaignFileVersion = 1;

// The options in a campaign file, which docs/campaigns.md describes. Throws UsageError.
boost::program_options::parsed_options read_campaign_file(
    const std::filesystem::path& file, const boost::program_options::options_description& options);

}  // namespace stridefuzz
