#include <algorithm>
#include <map>

#include "tracer/aten.h"
#include "tracer/passes.h"

namespace stridefuzz::tracer {
namespace {

class Functionalizer {
 public:
  explicit Functionalizer(Graph& graph) : graph_(graph) {}

  void run() {
    rewrite(graph_.forward);
    for (Promise& output : graph_.outputs) output.value = returned(output.value);
    for (const ValueId input : graph_.inputs) {
      if (latest_.contains(input)) graph_.mutations.emplace_back(input, latest_.at(input));
    }
    rewrite(graph_.backward);
    for (Promise& gradient : graph_.gradients) {
      if (gradient.value != kNoValue) gradient.value = current(gradient.value);
    }
  }

 private:
  void rewrite(Nodes& nodes) {
    nodes_ = &nodes;
    for (Node& node : std::exchange(nodes, {})) {
      const ValueId target = node.aten()->writes_to_self ? node.args[0].value : kNoValue;
      for_each_value(node.args, [&](ValueId& id) { id = current(id); });
      if (target != kNoValue) {
        write(target, emit(graph_, nodes, functional_form(*node.aten()), node.args).results[0]);
        continue;
      }
      // A view that is made now sees the latest version.
      for (const ValueId id : node.results) {
        if (id != kNoValue && latest_.contains(storage_of(id))) {
          renewed_[id] = {latest_.at(storage_of(id)), id};
        }
      }
      nodes.push_back(std::move(node));
    }
  }

  ValueId storage_of(ValueId id) const { return graph_.values[id].storage; }

  // Appends a primitive whose result is laid out as `like`.
  ValueId append(decltype(Node::op) op, std::initializer_list<ValueId> operands, ValueId like,
                 ValueId base = kNoValue) {
    const ValueId id = graph_.add_value(graph_.meta(like), base);
    graph_.values[id].example = graph_.values[like].example;
    Node& node = nodes_->emplace_back(Node{std::move(op), {}, {id}});
    for (const ValueId operand : operands) node.args.push_back(Argument::of_value(operand));
    return id;
  }

  // What the traced value `id` holds by now.
  ValueId current(ValueId id) {
    const auto latest = latest_.find(storage_of(id));
    if (latest == latest_.end()) return id;
    if (id == latest->first) return latest->second;
    Renewed& renewed = renewed_[id];
    if (renewed.version != latest->second) {
      renewed = {latest->second, append(ViewPrim{}, {latest->second}, id, latest->second)};
    }
    return renewed.value;
  }

  // An output that aliases an input must go on doing so, and shows the writes once they are copied
  // back.
  ValueId returned(ValueId id) {
    if (id == kNoValue) return id;
    const ValueId storage = storage_of(id);
    if (!latest_.contains(storage) || std::ranges::count(graph_.inputs, storage) == 0) {
      return current(id);
    }
    return id == storage ? id : append(ViewPrim{}, {storage}, id, storage);
  }

  // The functional form picks its own layout and dtype, so its result is copied into the target's.
  void write(ValueId target, ValueId result) {
    const ValueId storage = storage_of(target);
    const Meta& region = graph_.meta(target);
    const bool replaces_all = target == storage && region.offset == 0 && is_dense(region);
    const ValueId version =
        replaces_all ? append(PointwisePrim{kernels::Op::copy, exact_precision(region.dtype)},
                              {result}, storage)
                     : append(WritePrim{region}, {current(storage), result}, storage);
    latest_[storage] = version;
    graph_.versions.emplace_back(storage, version);
  }

  struct Renewed {
    ValueId version = kNoValue;
    ValueId value = kNoValue;
  };

  Graph& graph_;
  Nodes* nodes_ = nullptr;
  std::map<ValueId, ValueId> latest_;   // For each storage that has been written to.
  std::map<ValueId, Renewed> renewed_;  // For each of their views.
};

}  // namespace

void functionalize(Graph& graph) { Functionalizer(graph).run(); }

void cross_check_versions(const Graph& graph) {
  for (const auto& [original, version] : graph.versions) {
    check_against_record(graph.meta(version).hint(), graph.meta(version).dtype,
                         graph.meta(original).hint(), graph.meta(original).dtype,
                         "a functionalized write");
  }
}

}  // namespace stridefuzz::tracer
