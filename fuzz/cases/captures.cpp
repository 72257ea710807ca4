#include "fuzz/cases/captures.h"

#include <algorithm>
#include <fstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"
#include "program/text.h"

namespace stridefuzz {

STRIDEFUZZ_JSON(Capture, name, call_site, python, backend, dynamic, fullgraph, options, failure,
                left_out, time)

Target Capture::target(size_t bindings) const {
  const Pipeline* pipeline =
      backend.empty() ? Target::default_compiler().pipeline : pipeline_for_backend(backend);
  if (pipeline == nullptr) throw UsageError("no pipeline can have the backend " + backend);
  return {pipeline, dynamic.value_or(bindings > 1)};
}

CaseSettings Capture::settings() const {
  CaseSettings settings{folder / "case.py", label, plain_name(name)};
  for (const std::string& option : options) settings.options.insert(parse_option(option));
  if (dynamic == true) settings.keywords.emplace_back("dynamic=True");
  if (fullgraph) settings.keywords.emplace_back("fullgraph=True");
  settings.is_watched = true;
  return settings;
}

void Capture::remove_data() const { std::filesystem::remove_all(folder / "data"); }

std::vector<Capture> read_captures(const std::filesystem::path& folder) {
  std::vector<Capture> captures;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path() / "capture.json");
    if (!file) continue;  // It was never begun.
    captures.push_back(Json::parse(file));
    captures.back().folder = std::filesystem::absolute(entry.path());
  }
  const bool compiles = std::filesystem::exists(folder / "compiles");
  std::erase_if(captures, [&](const Capture& capture) {
    const bool is_needless = compiles && capture.backend.empty();
    if (is_needless) std::filesystem::remove_all(capture.folder);
    return is_needless;
  });
  std::ranges::sort(captures, {}, &Capture::time);
  std::map<std::string, int> counts;
  for (Capture& capture : captures) {
    capture.label = capture.name + " at " + capture.call_site;
    if (const int count = ++counts[capture.label]; count > 1)
      capture.label += " (" + std::to_string(count) + ")";
  }
  return captures;
}

Variables variables_for_capturing(const std::filesystem::path& folder) {
  const std::string path = from_environment("PYTHONPATH", "");
  const std::string startup = own_folder() / "python" / "startup";
  return {{"STRIDEFUZZ_WATCH", folder}, {"PYTHONPATH", startup + (path.empty() ? "" : ":" + path)}};
}

}  // namespace stridefuzz
