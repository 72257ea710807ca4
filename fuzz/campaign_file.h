#pragma once

#include <boost/program_options.hpp>
#include <filesystem>

namespace stridefuzz {

inline constexpr int kCampaignFileVersion = 1;

// The options in a campaign file, which docs/campaigns.md describes. Throws UsageError.
boost::program_options::parsed_options read_campaign_file(
    const std::filesystem::path& file, const boost::program_options::options_description& options);

}  // namespace stridefuzz
