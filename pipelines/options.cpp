#include "pipelines/options.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <set>

namespace stridefuzz {
namespace {

std::pair<std::string, std::string> split_at_dot(const std::string& name) {
  const size_t dot = std::min(name.find('.'), name.size());
  return {name.substr(0, dot), name.substr(std::min(dot + 1, name.size()))};
}

CompilerOptions fusions(const std::string& table, std::initializer_list<const char*> passes) {
  CompilerOptions options;
  for (const char* pass : passes) options[table + "_fusion_options." + pass] = true;
  return options;
}

}  // namespace

OptionOwner owner_of(const std::string& option) {
  static const std::map<std::string, OptionOwner> kOwners{{"aot", OptionOwner::aot},
                                                          {"simulator", OptionOwner::simulator},
                                                          {"worker", OptionOwner::worker}};
  const auto owner = kOwners.find(split_at_dot(option).first);
  return owner == kOwners.end() ? OptionOwner::inductor : owner->second;
}

CompilerOptions owned_by(std::initializer_list<OptionOwner> owners, CompilerOptions options) {
  std::erase_if(options,
                [&](const auto& x) { return std::ranges::count(owners, owner_of(x.first)) == 0; });
  return options;
}

CompilerOptions of_pytorch(const CompilerOptions& options) {
  return owned_by({OptionOwner::inductor, OptionOwner::aot}, options);
}

bool are_deployed(const CompilerOptions& options) {
  // Those that torch.compile's modes set, and those of its guides to inference and to memory.
  static const std::set<std::string> kDeployed{"aot.activation_memory_budget",
                                               "coordinate_descent_tuning",
                                               "cpp.threads",
                                               "cpp_wrapper",
                                               "freezing",
                                               "max_autotune",
                                               "max_autotune_gemm_backends",
                                               "triton.cudagraphs"};
  return std::ranges::all_of(of_pytorch(options),
                             [](const auto& x) { return kDeployed.contains(x.first); });
}

std::string why_not_own_option(const CompilerOptions::value_type& option, std::string_view device) {
  // simulator/basics.py has the same.
  static const CompilerOptions kDefaults{{"simulator.block", 0},      {"simulator.split", 0},
                                         {"simulator.candidate", 0},  {"simulator.reverse", false},
                                         {"simulator.compile", true}, {kOptimisesKernels, false},
                                         {kGuardsBuffers, false},     {kMarksSizes, false},
                                         {"simulator.wide", false},   {kSimulatesEarly, false}};
  const auto& [name, value] = option;
  if (!of_pytorch({option}).empty()) return "";
  const auto usual = kDefaults.find(name);
  if (usual == kDefaults.end()) return "there is no such option";
  if (value.kind != usual->second.kind || value.integer < 0)
    return usual->second.kind == Arg::Kind::boolean ? "it takes True or False" : "it takes a count";
  if (name == "simulator.block" && (value.integer & (value.integer - 1)) != 0)
    return "it takes a power of two";
  const bool is_idle =
      owner_of(name) == OptionOwner::simulator && name != kSimulatesEarly && device != "cpu";
  return is_idle ? "nothing is simulated on a GPU" : "";
}

// Most programs run with none of PyTorch's. An option that may change a result is not among them.
const std::vector<OptionSet>& option_sets() {
  using enum CompilerPart;
  // clang-format off
  static const std::vector<OptionSet> kSets{
      {graph_passes, 3, {{"aot.activation_memory_budget", 0.0}}},
      {graph_passes, 1, {{"aot.activation_memory_budget", 0.5}}},
      {graph_passes, 1, {{"aot.aggressive_recomputation", true}}},
      {graph_passes, 1, {{"permute_fusion", true}}},
      {graph_passes, 4, fusions("pre_grad", {"normalization_pass", "remove_split_with_size_one_pass",
          "merge_getitem_cat_pass", "merge_splits_pass", "mutate_cat_pass", "split_cat_pass",
          "unbind_stack_pass", "batch_linear", "batch_layernorm", "batch_tanh", "batch_relu"})},
      {graph_passes, 4, fusions("post_grad", {"normalization_aten_pass", "unbind_stack_aten_pass",
          "split_cat_aten_pass", "select_cat_aten_pass", "batch_aten_add", "batch_aten_mul"})},

      {lowering, 2, {{"force_layout_optimization", true}}},
      {lowering, 1, {{"layout_optimization", false}}},
      {lowering, 4, {{"padding_stride_threshold", 0}, {"disable_padding_cpu", false}}},
      {lowering, 5, {{"unroll_reductions_threshold", 1}}},
      {lowering, 2, {{"realize_reads_threshold", 0}, {"realize_opcount_threshold", 1}}},
      {lowering, 1, {{"loop_ordering_after_fusion", false}}},
      {lowering, 1, {{"aggressive_fusion", true}}},
      {lowering, 1, {{"force_pointwise_cat", true}}},

      {cpp, 1, {{"cpp_wrapper", true}}, /*is_slow=*/true},
      {cpp, 20, {{"cpp.simdlen", 1}}},
      {cpp, 2, {{"cpp.simdlen", 256}}},
      {cpp, 4, {{"cpp.threads", 2}, {"cpp.min_chunk_size", 1}}},

      {triton, 8, {{"triton.persistent_reductions", false}, {"unroll_reductions_threshold", 1}}},
      {triton, 2, {{"triton.mix_order_reduction_non_strict_mode", true}}},
      {triton, 2, {{"triton.prefer_nd_tiling", true}}},
      {triton, 1, {{"triton.tile_reductions", true}, {"triton.prefer_nd_tiling", true}}},
      {triton, 1, {{"combo_kernels", true}}},

      // These stand for larger tensors, and for what a GPU leaves open.
      {simulator, 90, {{"simulator.compile", false}}},
      {simulator, 40, {{"simulator.block", 16}}},
      {simulator, 25, {{"simulator.block", 4}}},
      {simulator, 15, {{"simulator.split", 3}, {"unroll_reductions_threshold", 1}}},
      {simulator, 30, {{"simulator.candidate", 1}}},
      {simulator, 15, {{"simulator.candidate", 2}}},
      {simulator, 25, {{kSimulatesEarly, true}}},
      {simulator, 5, {{kSimulatesEarly, true}, {"force_shape_pad", true}}},
      {simulator, 50, {{"simulator.reverse", true}}}};
  // clang-format on
  return kSets;
}

const std::vector<OptionSet>& option_sets_for_models() {
  using enum CompilerPart;
  // clang-format off
  static const std::vector<OptionSet> kSets{
      {graph_passes, 6, {{"aot.activation_memory_budget", 0.3}}},
      {lowering, 20, {{"padding_stride_threshold", 0}, {"disable_padding_cpu", false}}},
      {lowering, 4, {{"padding_stride_threshold", 0}, {"disable_padding_cpu", false},
                     {"pad_channels_last", true}, {"pad_dynamic_shapes", true}}},
      {lowering, 8, {{"score_fusion_memory_threshold", 1}, {"aggressive_fusion", true}}},
      {cpp, 20, {{"cpp.threads", 2}, {"cpp.min_chunk_size", 1}}},
      {triton, 30, {{"triton.mix_order_reduction_non_strict_mode", true}}},
      {triton, 15, {{"triton.persistent_reductions", false}}},
      {triton, 8, {{"triton.prefer_nd_tiling", true}, {"triton.max_tiles", 3}}},
      {triton, 5, {{"triton.tile_reductions", true}, {"triton.prefer_nd_tiling", true}}},
      {triton, 8, {{"combo_kernels", true}}},
      {simulator, 10, {{"simulator.wide", true}}}};
  // clang-format on
  return kSets;
}

const std::vector<OptionSet>& option_sets_for_inference() {
  using enum CompilerPart;
  // clang-format off
  static const std::vector<OptionSet> kSets{
      {cpp, 45, {{"freezing", true}}},
      {cpp, 6, {{"freezing", true}, {"max_autotune", true},
                {"max_autotune_gemm_backends", Arg::string("CPP,ATEN")}}},
      {cpp, 3, {{"cpp_wrapper", true}}},
      {graph_passes, 20, {{"efficient_conv_bn_eval_fx_passes", true}}},
      {lowering, 5, {{"memory_planning", true}}}};
  // clang-format on
  return kSets;
}

std::vector<CompilerOptions> options_without_a_pass() {
  return {{{"pattern_matcher", false}}, {{"use_post_grad_passes", false}}};
}

std::vector<CompilerOptions> options_for_plainer_kernels() {
  return {{{"layout_optimization", false}}, {{"max_fusion_size", 1}}};
}

std::string python_dict(const CompilerOptions& options) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return '"' + key + "\": " + value;
  };
  const auto braced = [](const std::vector<std::string>& entries) {
    return "{" + boost::join(entries, ", ") + "}";
  };
  std::map<std::string, std::vector<std::string>> tables;
  std::vector<std::string> entries;
  for (const auto& [name, value] : options) {
    const auto [head, tail] = split_at_dot(name);
    const bool is_table = head == "pre_grad_fusion_options" || head == "post_grad_fusion_options";
    if (!is_table || tail.empty()) {
      entries.push_back(entry(owner_of(name) == OptionOwner::aot ? tail : name, to_text(value)));
    } else if (value == Arg(true)) {
      tables[head].push_back(entry(tail, "{}"));
    }
  }
  for (const auto& [name, passes] : tables) entries.push_back(entry(name, braced(passes)));
  return braced(entries);
}

}  // namespace stridefuzz
