#pragma once

#include <boost/program_options.hpp>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string_view>

#include "fuzz/commands/commands.h"
#include "pipelines/profile.h"

namespace stridefuzz {

using Words = std::vector<std::string>;

struct Option {
  enum class Takes : uint8_t { one, one_each_time, several };

  const char* name;
  const char* value;  // As --help names it. Null for an option that takes none.
  std::string help;
  Takes takes = Takes::one;
};
using Options = std::vector<Option>;

inline Options operator+(Options left, const Options& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

class Arguments;

struct Subcommand {
  std::string_view name;
  std::string_view summary;  // For `stridefuzz --help`.
  std::string_view usage;    // For its own --help, after its name.
  Options options;
  int (*run)(const Arguments&);  // Returns the exit code.
  bool takes_paths = false;
};

const std::vector<Subcommand>& subcommands();

// The options that several commands take. The readers throw UsageError.
Options setup_options(const std::string& usual_pipelines = "all",
                      const std::string& usual_shapes = "both");
Setup read_setup(const Arguments& given, const Words& usual_pipelines = {},
                 std::string_view usual_shapes = "both", bool takes_several_pythons = false);

// The options that a command was given. Each is read as text and converted here, since Boost would
// take "-1" for a huge unsigned number. A wrong value throws UsageError.
class Arguments {
 public:
  // Returns nothing once it has answered --help. Words that are no option go to paths().
  static std::optional<Arguments> parse(const Words& words, const Subcommand& command);

  const Words& words() const { return words_; }
  bool has(const char* name) const { return values_.count(name) > 0; }
  Words paths(const char* name = "path") const;
  std::string text(const char* name, std::string_view otherwise = "") const;
  Words list(const char* name) const;
  std::optional<uint64_t> number(const char* name, uint64_t least, uint64_t most) const;
  std::optional<std::chrono::milliseconds> duration(const char* name) const;

  [[noreturn]] void refuse(const char* name, std::string_view wanted) const;

 private:
  Words words_;
  boost::program_options::variables_map values_;
};

inline constexpr int kCampaignFileVersion = 1;

// Calls `set` for each NAME = VALUE in the lines of a campaign file or a profile, but for the
// version. Where that throws std::domain_error, this throws UsageError.
using SetOne = std::function<void(const std::string& name, const std::string& value)>;
void read_settings(const Words& lines, const std::string& file, const SetOne& set);
bool is_on(const std::string& name, const std::string& value);

// The given one, with what the lines say. Throws UsageError. Only a user's operators are
// looked up, since that asks PyTorch.
Profile read_profile(Profile profile, const Words& lines, const std::string& file,
                     bool is_users = true);

// The options in a campaign file, which docs/campaigns.md describes. Throws UsageError.
boost::program_options::parsed_options read_campaign_file(
    const std::filesystem::path& file, const boost::program_options::options_description& options);

}  // namespace stridefuzz
