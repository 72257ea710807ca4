#include "laws/table.h"

#include <boost/algorithm/string.hpp>

#include "program/program.h"

namespace stridefuzz::laws {
namespace {

using Table = std::map<std::string, Entry, std::less<>>;

Table make_table() {
  Table table;
  // Names are separated by spaces, and written as aten_schema_name() takes them.
  const auto add = [&](const Laws& cpu, const Laws& cuda, std::string_view names) {
    std::vector<std::string> ops;
    for (const std::string& op : boost::split(ops, names, boost::is_space()))
      table[aten_schema_name(op)] = {cpu, cuda};
  };
  const auto on_both = [&](const Laws& laws, std::string_view names) { add(laws, laws, names); };
  // clang-format off
  on_both({{&kElementwise}},
      "_prelu_kernel abs acos acosh add.Scalar add.Tensor addcdiv "
      "addcmul asin asinh atan atan2 atanh bitwise_and.Scalar bitwise_and.Tensor "
      "bitwise_left_shift.Tensor_Scalar bitwise_not bitwise_or.Scalar bitwise_or.Tensor "
      "bitwise_xor.Scalar bitwise_xor.Tensor ceil celu clamp clamp.Tensor clamp_max clamp_min "
      "copysign.Tensor cos cosh deg2rad digamma div.Scalar div.Scalar_mode div.Tensor "
      "div.Tensor_mode elu elu_backward eq.Scalar eq.Tensor erf erfc erfinv exp exp2 expm1 "
      "floor floor_divide fmax fmin fmod.Scalar fmod.Tensor frac frexp.Tensor gcd ge.Scalar "
      "ge.Tensor gelu gelu_backward gt.Scalar gt.Tensor hardshrink hardshrink_backward "
      "hardsigmoid hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward "
      "heaviside hypot isinf isnan lcm le.Scalar le.Tensor leaky_relu lerp.Tensor "
      "lgamma log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or "
      "logical_xor logit logit_backward lt.Scalar lt.Tensor maximum minimum mish mish_backward "
      "mse_loss mul.Scalar mul.Tensor nan_to_num ne.Scalar ne.Tensor neg polygamma "
      "pow.Tensor_Scalar pow.Tensor_Tensor reciprocal relu remainder.Scalar remainder.Tensor "
      "round rsqrt rsub.Scalar sgn sigmoid sigmoid_backward sign signbit silu silu_backward sin "
      "sinc sinh smooth_l1_loss softplus softplus_backward softshrink softshrink_backward "
      "special_entr special_i0e special_i1e special_xlog1py sqrt sub.Scalar sub.Tensor tan tanh "
      "tanh_backward threshold trunc where.self xlogy.Tensor");
  on_both({{&kContiguous}},
      "_adaptive_avg_pool3d _adaptive_avg_pool3d_backward _cdist_backward _cdist_forward "
      "_embedding_bag _embedding_bag_backward _log_softmax _log_softmax_backward_data "
      "_pdist_backward _pdist_forward _softmax _softmax_backward_data adaptive_max_pool3d "
      "adaptive_max_pool3d_backward addmm all all.dim amax amin aminmax any any.dim any.dims "
      "arange.start_step argmax argmin avg_pool3d avg_pool3d_backward baddbmm bmm col2im cummax "
      "cummin cumprod cumsum diag_embed diagonal_backward diagonal_copy dot embedding "
      "embedding_dense_backward empty.memory_format expand_copy full gather glu_backward "
      "grid_sampler_2d grid_sampler_2d_backward im2col index_add index_copy index_select "
      "kthvalue linalg_cross linalg_lu linalg_vector_norm linear "
      "linear_backward logcumsumexp logsumexp masked_fill.Scalar masked_scatter "
      "masked_scatter_backward max max.dim mean mean.dim median.dim min min.dim mm mv nansum "
      "native_layer_norm native_layer_norm_backward new_empty new_zeros nll_loss2d_backward "
      "nll_loss2d_forward nll_loss_backward nll_loss_forward normal.Tensor_Tensor "
      "normal.Tensor_float ones permute_copy pow.Scalar prod prod.dim_int reflection_pad1d "
      "reflection_pad1d_backward renorm repeat replication_pad1d replication_pad1d_backward "
      "scalar_tensor scatter.src scatter.value scatter_add scatter_reduce.two select_backward "
      "select_copy.int slice_backward slice_copy.Tensor std.correction sum sum.dim_IntList "
      "t_copy take topk trace transpose_copy.int tril triu unfold_backward unfold_copy "
      "unsqueeze_copy upsample_bicubic2d_backward upsample_linear1d upsample_linear1d_backward "
      "upsample_nearest1d upsample_nearest1d_backward upsample_nearest3d_backward "
      "var.correction var_mean.correction view_copy zeros");
  on_both({{&kLikeFirst}},
      "_index_put_impl _to_copy _unsafe_index_put clone empty_like fill.Scalar flip full_like "
      "glu index_fill.int_Scalar index_fill.int_Tensor index_put native_dropout ones_like put "
      "rand_like randn_like sort zero zeros_like");
  on_both({{&kFormatOfFirst}},
      "_adaptive_avg_pool2d _upsample_nearest_exact2d _upsample_nearest_exact2d_backward "
      "adaptive_max_pool2d avg_pool2d max_pool2d_with_indices upsample_bicubic2d "
      "upsample_bilinear2d upsample_bilinear2d_backward upsample_nearest2d "
      "upsample_nearest2d_backward upsample_nearest3d upsample_trilinear3d "
      "upsample_trilinear3d_backward");
  on_both({{&kFormatOfSecond}},
      "_adaptive_avg_pool2d_backward adaptive_max_pool2d_backward avg_pool2d_backward "
      "max_pool2d_with_indices_backward");
  on_both({{&kStridesOfFirst}}, "copy diagonal_scatter select_scatter slice_scatter");
  on_both({{&kElementwiseFirstLast}},
      "_prelu_kernel_backward leaky_relu_backward rsub.Tensor threshold_backward");
  on_both({{&kAsGiven}}, "empty_strided new_empty_strided");
  on_both({{&kContiguous, &kColumnMajor, &kContiguous}}, "_linalg_det");
  on_both({{&kContiguous, &kContiguous, &kColumnMajor, &kContiguous}}, "_linalg_slogdet");
  on_both({{nullptr, &kColumnMajor, &kContiguous}}, "_linalg_solve_ex");
  on_both({{&kFormatOfAll}}, "cat");
  on_both({{&kColumnMajor, &kContiguous}}, "linalg_inv_ex");
  on_both({{&kColumnMajor}}, "linalg_solve_triangular");
  on_both({{&kFormatOfFirst}, {5}}, "max_pool3d_with_indices");
  on_both({{&kFormatOfSecond}, {5}}, "max_pool3d_with_indices_backward");
  on_both({{nullptr, &kContiguous}}, "native_batch_norm_backward");
  on_both({{&kFormatOfFirst, &kContiguous}}, "native_group_norm");
  on_both({{&kFormatOfSecond, &kContiguous}}, "native_group_norm_backward");
  add({{&kFormatOfFirst}}, {{&kContiguous}},
      "channel_shuffle pixel_shuffle pixel_unshuffle reflection_pad2d reflection_pad3d "
      "replication_pad2d replication_pad3d");
  add({{&kFormatOfSecond}}, {{&kContiguous}},
      "reflection_pad2d_backward reflection_pad3d_backward replication_pad2d_backward "
      "replication_pad3d_backward");
  add({}, {{&kContiguous}}, "_fused_rms_norm _fused_rms_norm_backward roll");
  add({{nullptr, &kContiguous}}, {{&kLikeFirst, &kContiguous}},
      "_native_batch_norm_legit.no_stats native_batch_norm");
  add({{&kColumnMajor}}, {}, "linalg_qr nonzero");
  add({{&kContiguous}}, {}, "masked_fill.Tensor max_pool1d");
  add({{&kContiguous, &kColumnMajor}}, {}, "_linalg_eigh");
  add({{&kColumnMajor, &kContiguous, &kColumnMajor}}, {}, "_linalg_svd");
  add({{&kContiguous}}, {{&kElementwise, nullptr}}, "log_sigmoid_forward");
  add({{&kElementwise}}, {{&kFormatOfFirst}}, "native_dropout_backward");
  // clang-format on
  return table;
}

}  // namespace

const Law* Laws::of(size_t result, size_t rank) const {
  if (of_results.empty() || (!ranks.empty() && std::ranges::count(ranks, rank) == 0))
    return nullptr;
  return of_results[std::min(result, of_results.size() - 1)];
}

std::string Laws::text() const {
  std::vector<std::string> names;
  for (const Law* law : of_results) names.push_back(law != nullptr ? law->name : "none");
  std::string text = names.empty() ? "none" : boost::join(names, "; then ");
  for (const size_t rank : ranks)
    text += (rank == ranks[0] ? ", at rank " : " or ") + std::to_string(rank);
  return text;
}

const Table& table() {
  static const Table kTable = make_table();
  return kTable;
}

}  // namespace stridefuzz::laws
