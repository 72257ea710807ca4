#include <fmt/format.h>

#include <algorithm>

#include "fuzz/cases/case_checker.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "program/digest.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

std::string name_among(const fs::path& path, const std::vector<fs::path>& files) {
  const std::string name = plain_name(path.stem());
  const bool has_namesake = std::ranges::any_of(files, [&](const fs::path& other) {
    return other != path && plain_name(other.stem()) == name;
  });
  const auto digest = static_cast<uint16_t>(digest_of(path.lexically_normal().string()));
  return has_namesake ? fmt::format("{}_{:04x}", name, digest) : name;
}

void check_file(Campaign& campaign, Workers& workers, const fs::path& path,
                const CheckSettings& settings) {
  read_bytes(path);
  CaseChecker checker(
      campaign, workers,
      {path, path.string(), name_among(path, settings.files), workers.setup().options});
  for (const Target& target : settings.run.setup.targets) {
    // With one set of inputs, no user's run would have symbolic sizes.
    const bool has_static_mode = Target{target.pipeline, false}.exists();
    if (!target.dynamic || !has_static_mode || checker.bindings() > 1 || settings.insists_on_shapes)
      checker.check(target, settings.varies);
  }
}

}  // namespace

int check(const CheckSettings& settings) {
  Campaign campaign(settings.run);
  size_t bad_files = 0;
  std::string device = "cpu";  // A GPU, if any case has used one.
  const int code = campaign.run([&](Workers& workers) {
    for (const fs::path& path : settings.files) {
      try {
        check_file(campaign, workers, path, settings);
        if (!is_cuda(device)) device = workers.environment(settings.run.setup.targets[0]).device;
        campaign.counts().update([&](Summary& summary) { summary.environment.device = device; });
      } catch (const UsageError& error) {
        if (++bad_files == settings.files.size()) throw;
        campaign.progress().say(fmt::format("stridefuzz: {}", error.what()));
        campaign.counts().count_exempted({Exemption::invalid, path, error.what()}, Target::eager(),
                                         {}, path);
      }
    }
  });
  return bad_files > 0 ? kExitBadUsage : code;
}

}  // namespace stridefuzz
