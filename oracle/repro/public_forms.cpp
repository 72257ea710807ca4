#include "oracle/repro/public_forms.h"

#include <fmt/ranges.h>

#include <regex>

#include "program/operators.h"
#include "program/regions.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using Forms = std::vector<std::string>;

// For the operators whose public form has another name, by short name with N for a number of
// dimensions. $0 is the first argument, and $2* are those from the third on, after a comma.
const std::multimap<std::string, std::string>& other_names() {
  // clang-format off
  static const std::multimap<std::string, std::string> kForms{
    {"add", "$0 + $1"}, {"sub", "$0 - $1"}, {"mul", "$0 * $1"}, {"div", "$0 / $1"}, {"neg", "-$0"},
    {"pow", "$0 ** $1"}, {"rsub", "$1 - $0"}, {"matmul", "$0 @ $1"},
    {"__and__", "$0 & $1"}, {"__or__", "$0 | $1"}, {"__xor__", "$0 ^ $1"},
    {"__lshift__", "$0 << $1"}, {"__rshift__", "$0 >> $1"},
    {"alias", "$0[...]"}, {"_unsafe_view", "$0.view($1)"}, {"_to_copy", "$0.to(copy=True$1*)"},
    {"_conj", "$0.conj()"}, {"numpy_T", "$0.T"}, {"matrix_H", "$0.H"}, {"copy", "$0.clone().copy_($1)"},
    {"index", "$0[tuple(slice(None) if i is None else i for i in $1)]"},
    {"constant_pad_nd", "F.pad($0, $1)"}, {"constant_pad_nd", "F.pad($0, $1, value=$2)"},
    {"reflection_padNd", "F.pad($0, $1, mode=\"reflect\")"},
    {"replication_padNd", "F.pad($0, $1, mode=\"replicate\")"},
    {"_softmax", "$0.softmax($1)"}, {"_softmax", "torch.softmax($0, $1$3*)"},
    {"_log_softmax", "$0.log_softmax($1)"}, {"_log_softmax", "torch.log_softmax($0, $1$3*)"},
    {"log_sigmoid", "F.logsigmoid($0)"}, {"log_sigmoid_forward", "F.logsigmoid($0)"},
    {"_prelu_kernel", "F.prelu($0, $1.flatten())"},
    {"native_layer_norm", "F.layer_norm($0$1*)"},
    {"native_group_norm", "F.group_norm($0, $6, $1, $2, $7)"},
    {"group_norm", "F.group_norm($0, $1, $2, $3, $4)"}, {"layer_norm", "F.layer_norm($0, $1, $2, $3, $4)"},
    {"batch_norm", "F.batch_norm($0, $3, $4, $1, $2, $5, $6, $7)"},
    {"instance_norm", "F.instance_norm($0, $3, $4, $1, $2, $5, $6, $7)"},
    {"native_batch_norm", "F.batch_norm($0, $3, $4, $1, $2$5*)"},
    {"_native_batch_norm_legit", "F.batch_norm($0, $3, $4, $1, $2$5*)"},
    {"_native_batch_norm_legit", "F.batch_norm($0, None, None, $1, $2$3*)"},
    {"_native_batch_norm_legit_no_training", "F.batch_norm($0, $3, $4, $1, $2, False$5*)"},
    {"_batch_norm_no_update", "F.batch_norm($0, $3, $4, $1, $2, False$5*)"},
    {"_batch_norm_with_update", "F.batch_norm($0, $3, $4, $1, $2, True$5*)"},
    {"native_dropout", "F.dropout($0$1*)"},
    {"convolution", "F.conv1d($0, $1, $2, $3, $4, $5, $8)"},
    {"convolution", "F.conv2d($0, $1, $2, $3, $4, $5, $8)"},
    {"convolution", "F.conv3d($0, $1, $2, $3, $4, $5, $8)"},
    {"convolution", "F.conv_transpose1d($0, $1, $2, $3, $4, $7, $8, $5)"},
    {"convolution", "F.conv_transpose2d($0, $1, $2, $3, $4, $7, $8, $5)"},
    {"convolution", "F.conv_transpose3d($0, $1, $2, $3, $4, $7, $8, $5)"},
    {"_adaptive_avg_poolNd", "F.adaptive_avg_poolNd($0, $1)"},
    {"adaptive_max_poolNd", "F.adaptive_max_poolNd($0, $1, return_indices=True)"},
    {"max_poolNd_with_indices", "F.max_poolNd($0$1*, return_indices=True)"},
    {"upsample_nearestNd", "F.interpolate($0, $1)"}, {"upsample_nearestNd", "F.interpolate($0, $1, $2)"},
    {"upsample_nearestNd", "F.interpolate($0, scale_factor=[$2])"},
    {"_upsample_nearest_exactNd", "F.interpolate($0, $1, mode=\"nearest-exact\")"},
    {"_upsample_nearest_exactNd", "F.interpolate($0, $1, $2, mode=\"nearest-exact\")"},
    {"upsample_linearNd", "F.interpolate($0, $1, mode=\"linear\", align_corners=$2)"},
    {"upsample_linearNd", "F.interpolate($0, $1, $3, \"linear\", $2)"},
    {"upsample_bilinearNd", "F.interpolate($0, $1, mode=\"bilinear\", align_corners=$2)"},
    {"upsample_bilinearNd", "F.interpolate($0, $1, $3, \"bilinear\", $2)"},
    {"upsample_bicubicNd", "F.interpolate($0, $1, mode=\"bicubic\", align_corners=$2)"},
    {"upsample_bicubicNd", "F.interpolate($0, $1, $3, \"bicubic\", $2)"},
    {"upsample_trilinearNd", "F.interpolate($0, $1, mode=\"trilinear\", align_corners=$2)"},
    {"upsample_trilinearNd", "F.interpolate($0, $1, $3, \"trilinear\", $2)"},
    {"im2col", "F.unfold($0$1*)"}, {"col2im", "F.fold($0$1*)"}, {"embedding", "F.embedding($1, $0)"},
    {"_scaled_dot_product_flash_attention_for_cpu", "F.scaled_dot_product_attention($0, $1, $2)"},
    {"_cdist_forward", "torch.cdist($0, $1, $2)"}, {"_pdist_forward", "F.pdist($0$1*)"},
    {"_fft_r2c", "torch.fft.rfftn($0, dim=$1)"}, {"_fft_c2c", "torch.fft.fftn($0, dim=$1)"},
    {"_fft_c2c", "torch.fft.ifftn($0, dim=$1, norm=\"forward\")"},
    {"_fft_c2r", "torch.fft.irfftn($0, dim=$1, norm=\"forward\")"},
    {"_linalg_svd", "torch.linalg.svd($0, False)"}, {"_linalg_eigh", "torch.linalg.eigh($0)"},
    {"_linalg_det", "torch.linalg.det($0)"}, {"_linalg_solve_ex", "torch.linalg.solve($0, $1)"},
    {"linalg_matrix_exp", "$0.matrix_exp()"}, {"split_with_sizes", "$0.split($1$2*)"}};
  // clang-format on
  return kForms;
}

// Nothing if the call lacks an argument that the form takes.
std::optional<std::string> filled(const std::string& form, const Args& args) {
  static const std::regex kPlace(R"(\$(\d)(\*)?)");
  std::string text;
  std::string rest = form;
  for (std::smatch place; std::regex_search(rest, place, kPlace); rest = place.suffix().str()) {
    text += place.prefix().str();
    const size_t index = std::stoul(place[1]);
    for (size_t i = index; place[2].matched && i < args.size(); ++i)
      text += ", " + to_text(args[i]);
    if (place[2].matched) continue;
    if (index >= args.size() || args[index].kind == Arg::Kind::keyword) return std::nullopt;
    const bool is_compound =
        args[index].kind == Arg::Kind::arithmetic || to_text(args[index]).starts_with('-');
    const bool is_operand = form.find('(') == std::string::npos;
    text += is_compound && is_operand ? "(" + to_text(args[index]) + ")" : to_text(args[index]);
  }
  return text + rest;
}

// x[:, 1:3] or x[:, 0]. A negative dimension counts from the end.
std::optional<std::string> as_indexing(const std::string& name, const Args& args) {
  if ((name != "slice" && name != "select") || args.size() < 2 ||
      args[1].kind != Arg::Kind::integer)
    return std::nullopt;
  const auto part = [&](size_t index, const Arg& usual) {
    return index >= args.size() || args[index] == Arg() || args[index] == usual
               ? ""
               : to_text(args[index]);
  };
  const std::string step = part(4, 1);
  std::string index =
      name == "select" ? part(2, Arg())
                       : part(2, 0) + ":" + part(3, INT64_MAX) + (step.empty() ? "" : ":" + step);
  const int64_t dim = args[1].integer;
  for (int64_t i = 0; i < dim; ++i) index.insert(0, ":, ");
  for (int64_t i = -1; i > dim; --i) index += ", :";
  return fmt::format("{}[{}{}]", to_text(args[0]), dim < 0 ? "..., " : "", index);
}

// ATen numbers a loss's reduction, and Python names it.
void add_losses(Forms& forms, const std::string& name, const Args& args) {
  static const std::map<std::string, std::pair<std::string, size_t>> kOthers{
      {"nll_loss_forward", {"nll_loss", 3}},
      {"nll_loss2d_forward", {"nll_loss", 3}},
      {"nll_loss_nd", {"nll_loss", 3}},
      {"nll_loss", {"nll_loss", 3}},
      {"nll_loss2d", {"nll_loss", 3}},
      {"cross_entropy_loss", {"cross_entropy", 3}},
      {"binary_cross_entropy", {"binary_cross_entropy", 3}}};
  const auto other = kOthers.find(name);
  const auto [loss, tensors] = other != kOthers.end() ? other->second : std::pair(name, size_t{2});
  const Args operands(args.begin(),
                      args.begin() + static_cast<ptrdiff_t>(std::min(tensors, args.size())));
  std::vector<std::string> extras{""};
  for (const char* keyword : {"beta", "delta", "ignore_index"}) {
    if (args.size() > tensors + 1)
      extras.push_back(fmt::format(", {}={}", keyword, to_text(args[tensors + 1])));
  }
  for (const char* reduction : {"", ", reduction=\"none\"", ", reduction=\"sum\""}) {
    for (const std::string& extra : extras)
      forms.push_back(fmt::format("F.{}({}{}{})", loss, to_text(operands), reduction, extra));
  }
}

void add_grid_samples(Forms& forms, const Args& args) {
  constexpr std::array kModes{"bilinear", "nearest", "bicubic"};
  constexpr std::array kPaddings{"zeros", "border", "reflection"};
  if (args.size() != 5) return;
  const auto mode = static_cast<size_t>(args[2].integer);
  const auto padding = static_cast<size_t>(args[3].integer);
  if (mode >= kModes.size() || padding >= kPaddings.size()) return;
  forms.push_back(fmt::format(R"(F.grid_sample({}, {}, "{}", "{}", {}))", to_text(args[0]),
                              to_text(args[1]), kModes.at(mode), kPaddings.at(padding),
                              to_text(args[4])));
}

void add_same_name(Forms& forms, const std::string& name, const Args& args) {
  const bool is_private = name.starts_with('_') || name.starts_with("native_");
  if ((is_private && !name.starts_with("_foreach_")) || is_python_keyword(name)) return;
  if (!args.empty() && args[0].kind == Arg::Kind::tensor) {
    forms.push_back(
        fmt::format("{}.{}({})", args[0].text, name, to_text(Args(args.begin() + 1, args.end()))));
    if (args.size() == 1) forms.push_back(fmt::format("{}.{}", args[0].text, name));
  }
  const size_t gap = name.find('_');
  const std::string module = name.substr(0, gap);
  const bool is_in_module = module == "linalg" || module == "fft" || module == "special";
  for (const std::string& function :
       {is_in_module ? fmt::format("torch.{}.{}", module, name.substr(gap + 1)) : "F." + name,
        "torch." + name})
    forms.push_back(fmt::format("{}({})", function, to_text(args)));
}

Forms expressions_for(const Call& call) {
  static const std::regex kRank(R"(\dd)");
  const std::string name = short_name(call.op);
  Forms forms;
  if (const auto indexing = as_indexing(name, call.args)) forms.push_back(*indexing);
  std::smatch rank;
  const std::string key = std::regex_search(name, rank, kRank) && !other_names().contains(name)
                              ? std::regex_replace(name, kRank, "Nd")
                              : name;
  for (auto [form, end] = other_names().equal_range(key); form != end; ++form) {
    if (const auto text =
            filled(std::regex_replace(form->second, std::regex("Nd"), rank.str()), call.args))
      forms.push_back(*text);
  }
  if (key == "grid_sampler_Nd" || key == "grid_sampler") add_grid_samples(forms, call.args);
  Args unwrapped = call.args;
  for (Arg& arg : unwrapped) {
    if (arg.kind == Arg::Kind::list && arg.items.size() == 1 &&
        arg.items[0].kind == Arg::Kind::integer)
      arg = Arg(arg.items[0]);
  }
  add_same_name(forms, name, unwrapped);
  if (unwrapped != call.args) add_same_name(forms, name, call.args);
  if (!name.starts_with('_') && call.operands().size() > 1) add_losses(forms, name, call.args);
  return forms;
}

}  // namespace

std::vector<std::string> public_forms_of(const Program& program, size_t call) {
  const Call& own = program.calls.at(call);
  if (is_delimiter(own) || is_custom(own)) return {};
  const std::set<std::string> used = program.used_names();
  // Most public forms give only the main result.
  const bool needs_only_first =
      own.results.size() > 1 &&
      std::none_of(own.results.begin() + 1, own.results.end(),
                   [&](const std::string& x) { return used.contains(x); });
  Forms statements;
  for (const std::string& expression : expressions_for(own)) {
    if (needs_only_first) statements.push_back(fmt::format("{} = {}", own.results[0], expression));
    statements.push_back(fmt::format("{} = {}", results_text(own), expression));
  }
  return statements;
}

}  // namespace stridefuzz
