#include "fuzz/watch/captures.h"

#include <algorithm>
#include <fstream>

#include "fuzz/os/errors.h"
#include "fuzz/os/paths.h"
#include "program/text.h"

namespace stridefuzz {

STRIDEFUZZ_JSON(Capture, function, purpose, failure, left_out, time)

std::string WatchedFunction::label() const { return name + " at " + to_text(call_site); }

Target WatchedFunction::target(size_t bindings) const {
  const Pipeline* pipeline =
      backend.empty() ? Target::default_compiler().pipeline : pipeline_for_backend(backend);
  if (pipeline == nullptr) throw UsageError("no pipeline can have the backend " + backend);
  return {pipeline, dynamic.value_or(bindings > 1)};
}

CaseSettings Capture::settings() const {
  CaseSettings settings{folder / "case.py", label, plain_name(function.name)};
  for (const std::string& option : function.options) settings.options.insert(parse_option(option));
  if (function.dynamic == true) settings.keywords.emplace_back("dynamic=True");
  if (function.fullgraph) settings.keywords.emplace_back("fullgraph=True");
  settings.is_watched = true;
  settings.is_counted = purpose != Purpose::minimise;
  settings.call_site = function.call_site;
  return settings;
}

std::vector<Capture> read_captures(const std::filesystem::path& folder) {
  std::vector<Capture> captures;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path() / "capture.json");
    if (!file) continue;  // It was never begun.
    captures.push_back(Json::parse(file));
    captures.back().folder = std::filesystem::absolute(entry.path());
  }
  const bool compiles = std::filesystem::exists(folder / "compiles");
  std::erase_if(captures, [&](const Capture& x) { return compiles && x.function.backend.empty(); });
  std::ranges::sort(captures, {}, &Capture::time);
  std::map<std::string, int> counts;
  for (Capture& capture : captures) {
    capture.label = capture.function.label();
    if (const int count = ++counts[capture.label]; count > 1)
      capture.label += " (" + std::to_string(count) + ")";
  }
  return captures;
}

Variables variables_for_watching(const std::filesystem::path& folder) {
  const std::string path = from_environment("PYTHONPATH", "");
  const std::string startup = own_folder() / "python" / "startup";
  return {{"STRIDEFUZZ_WATCH", folder}, {"PYTHONPATH", startup + (path.empty() ? "" : ":" + path)}};
}

}  // namespace stridefuzz
