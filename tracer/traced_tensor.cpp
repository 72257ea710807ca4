#include "tracer/traced_tensor.h"

namespace stridefuzz::tracer {
namespace {

// The id lives in the tensor, not in a map from its address, so that the copies which autograd
// saves for backward still have it.
class TracedImpl final : public c10::TensorImpl {
 public:
  TracedImpl(const Graph& graph, ValueId id)
      : TensorImpl(c10::DispatchKeySet(graph.values[id].example->options().computeDispatchKey()),
                   graph.values[id].example->dtype(), graph.values[id].example->device()),
        graph_(graph) {
    set_storage_access_should_throw();
    set_custom_sizes_strides(SizesStridesPolicy::CustomSizes);
    stand_for(id);
  }

  ValueId id() const { return id_; }

  void stand_for(ValueId id) {
    id_ = id;
    sizes_.clear();
    strides_.clear();
    for (const Sym& size : meta().sizes) sizes_.push_back(sym_int(size));
  }

  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(const c10::VariableVersion& version,
                                                         bool allow_change) const override {
    auto copy = c10::make_intrusive<TracedImpl>(graph_, id_);
    copy->set_version_counter(version);
    copy->set_allow_tensor_metadata_change(allow_change);
    return copy;
  }
  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(c10::VariableVersion&& version,
                                                         bool allow_change) const override {
    return shallow_copy_and_detach(version, allow_change);
  }

 protected:
  int64_t dim_custom() const override { return meta().rank(); }
  c10::SymIntArrayRef sym_sizes_custom() const override { return sizes_; }
  c10::SymIntArrayRef sym_strides_custom() const override {
    if (strides_.empty()) {
      for (const Sym& stride : meta().strides) strides_.push_back(sym_int(stride));
    }
    return strides_;
  }
  c10::SymInt sym_numel_custom() const override { return sym_int(tracer::numel(meta().sizes)); }
  c10::SymInt sym_storage_offset_custom() const override { return sym_int(meta().offset); }

  c10::IntArrayRef sizes_custom() const override {
    specialise(meta().sizes);
    return example().sizes();
  }
  c10::IntArrayRef strides_custom() const override {
    specialise(meta().strides);
    return example().strides();
  }
  int64_t size_custom(int64_t dim) const override {
    return meta().sizes[c10::maybe_wrap_dim(dim, meta().rank(), false)].specialise();
  }
  int64_t numel_custom() const override { return tracer::numel(meta().sizes).specialise(); }
  int64_t storage_offset_custom() const override { return meta().offset.specialise(); }

  c10::SymBool sym_is_contiguous_custom(at::MemoryFormat format) const override {
    const bool is_plain = format == at::MemoryFormat::Contiguous;
    if (is_plain && tracer::is_empty(meta())) return true;
    return (is_plain || has_rank_for(format)) &&
           laws::lies_in(meta().strided(), laws::format_order(meta().rank(), !is_plain));
  }
  bool is_strides_like_custom(at::MemoryFormat format) const override {
    return has_rank_for(format) && laws::suggests_channels_last(meta().strided());
  }
  c10::SymBool sym_is_non_overlapping_and_dense_custom() const override { return is_dense(meta()); }

 private:
  bool has_rank_for(at::MemoryFormat format) const {
    return meta().rank() == (format == at::MemoryFormat::ChannelsLast ? 4 : 5);
  }
  const Meta& meta() const { return graph_.meta(id_); }
  const at::Tensor& example() const { return *graph_.values[id_].example; }

  const Graph& graph_;
  ValueId id_ = kNoValue;
  c10::SymDimVector sizes_;
  mutable c10::SymDimVector strides_;  // Filled when first asked for.
};

TracedImpl* impl_of(const at::Tensor& tensor) {
  return dynamic_cast<TracedImpl*>(tensor.unsafeGetTensorImpl());
}

}  // namespace

at::Tensor make_traced(const Graph& graph, ValueId id) {
  return at::detail::make_tensor<TracedImpl>(graph, id);
}

ValueId traced_id(const at::Tensor& tensor) {
  const TracedImpl* traced = impl_of(tensor);
  return traced != nullptr ? traced->id() : kNoValue;
}

void retarget(const at::Tensor& traced, ValueId id) { impl_of(traced)->stand_for(id); }

}  // namespace stridefuzz::tracer
