#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <charconv>

#include "fuzz/cli/arguments.h"
#include "fuzz/sources/custom_operators.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

Words names_in(const std::string& list) {
  Words names;
  boost::split(names, list, boost::is_any_of(", \t"));
  std::erase(names, "");
  return names;
}

void expect_known(const std::string& name) {
  const auto is_it = [&](const auto& entry) { return names_op(name, entry.first); };
  if (!names_custom_op(name) && ops_matching(name).empty() &&
      std::ranges::none_of(schemas(), is_it))
    throw std::domain_error(fmt::format("unknown operator '{}'", name));
}

void add_dtypes(std::set<DType>& dtypes, const std::string& list) {
  for (const std::string& name : names_in(list)) {
    const std::optional<DType> dtype = dtype_named(boost::erase_first_copy(name, "torch."));
    if (!dtype) throw std::domain_error(fmt::format("unknown dtype '{}'", name));
    dtypes.insert(*dtype);
  }
}

double tolerance_from(const std::string& text) {
  double number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (*end != '\0' || !(number >= 0 && number < 1))
    throw std::domain_error(fmt::format("tolerance takes a number from 0 up to 1, not '{}'", text));
  return number;
}

// "TYPE", or "TYPE: words of its message".
Refusal refusal_from(const std::string& text) {
  const size_t colon = std::min(text.find(':'), text.size());
  const std::string type = boost::trim_copy(text.substr(0, colon));
  if (type.empty() || !boost::all(type, boost::is_alnum() || boost::is_any_of("_.")))
    throw std::domain_error(
        fmt::format("unsupported takes an exception's type, or 'TYPE: words', not '{}'", text));
  return {type.substr(type.rfind('.') + 1),
          boost::trim_copy(text.substr(std::min(colon + 1, text.size()))),
          /*covers_subclasses=*/true};
}

}  // namespace

Profile read_profile(Profile profile, const Words& lines, const std::string& file, bool is_users) {
  const std::map<std::string, bool*> switches{{"writes", &profile.support.writes},
                                              {"views", &profile.support.views},
                                              {"strided-inputs", &profile.support.strided_inputs},
                                              {"backward", &profile.backward},
                                              {"dynamic", &profile.dynamic},
                                              {"strides", &profile.strides}};
  std::set<DType> dtypes;
  read_settings(lines, file, [&](const std::string& name, const std::string& value) {
    if (const auto found = switches.find(name); found != switches.end()) {
      *found->second = is_on(name, value);
    } else if (name == "dtypes") {
      add_dtypes(dtypes, value);
    } else if (name == "ops" || name == "leave-out") {
      for (const std::string& op : names_in(value)) {
        if (is_users) expect_known(op);
        (name == "ops" ? profile.support.ops : profile.support.left_out).push_back(op);
      }
    } else if (name == "tolerance") {
      profile.tolerance = tolerance_from(value);
    } else if (name == "unsupported") {
      profile.unsupported.push_back(refusal_from(value));
    } else {
      throw std::domain_error(fmt::format(
          "unknown setting '{}'; there are dtypes, ops, leave-out, writes, views, strided-inputs, "
          "backward, dynamic, strides, tolerance and unsupported",
          name));
    }
  });
  if (!dtypes.empty()) profile.support.dtypes = dtypes;
  return profile;
}

}  // namespace stridefuzz
