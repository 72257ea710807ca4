#pragma once

#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/kernels.h"
#include "laws/table.h"
#include "tracer/shapes/strides.h"
#include "tracer/shapes/sym_real.h"

// Declared only, so that passes which need no LibTorch do not pay for its headers.
namespace at {
class Tensor;
}
namespace c10 {
struct IValue;
class OperatorHandle;
}  // namespace c10

namespace stridefuzz::tracer {

using ValueId = int32_t;
inline constexpr ValueId kNoValue = -1;

inline constexpr std::string_view kViewLaw = "a view";

struct Value {
  Meta meta;
  ValueId storage = kNoValue;  // The value that it is a view of, or itself.
  // A real tensor from the traced binding, on which passes can try an operator.
  std::shared_ptr<const at::Tensor> example;
  // What predicted an ATen operator's result. The rest of its record is as ATen was seen to give.
  bool has_size_rule = false;
  std::string_view law;
};

struct Argument {
  // `other` is what no pass looks into, such as a device.
  enum class Kind : uint8_t { none, value, integer, real, boolean, string, list, other };

  Kind kind = Kind::none;
  ValueId value = kNoValue;
  Sym integer;
  SymReal real;
  std::string text;
  std::vector<Argument> items;
  std::shared_ptr<const c10::IValue> other;

  static Argument of_value(ValueId id) { return {.kind = Kind::value, .value = id}; }
  static Argument of_integer(Sym integer) { return {.kind = Kind::integer, .integer = integer}; }
  static Argument of_real(SymReal real) { return {.kind = Kind::real, .real = std::move(real)}; }

  bool is_given() const { return kind != Kind::none; }
  Syms integers() const;
};

using Arguments = std::vector<Argument>;

// A dispatcher operator. Its arguments are those of its schema, all present and in order.
struct AtenOp {
  std::string name;  // aten.add.Tensor
  std::vector<std::string> parameters;
  bool is_pointwise = false;
  bool writes_to_self = false;
  bool changes_layout_of_self = false;
  bool writes_to_others = false;
  std::shared_ptr<const c10::OperatorHandle> handle;
  const laws::Entry* laws = nullptr;
};

// The primitives. Each result has the layout that the graph records for it.
struct PointwisePrim {
  kernels::Op op;
  kernels::Precision precision;
};
struct ReducePrim {  // The reduced dimensions stay, with size 1.
  kernels::Reduction reduction;
  kernels::Precision precision;
  uint32_t reduced;
};
struct ScanPrim {
  kernels::Reduction reduction;
  kernels::Precision precision;
  int dim;
};
struct ViewPrim {};  // Of its operand's storage.
struct WritePrim {   // A copy of operand 0's storage, with operand 1 written to `region` of it.
  Meta region;
};
struct AssemblePrim {  // Each operand in turn is written to its region of the result.
  std::vector<Meta> regions;
};
// Each element of operand 0 gives way to the one that lies so many steps further, as operand 1
// says.
struct GatherPrim {
  Sym step;
  Sym bound;  // An index that is negative, or not below this, gives 0.
};
// Operand 0, with each element of operand 2 put where operand 1 says along `dim`.
struct ScatterPrim {
  std::optional<kernels::Reduction> reduction;  // With what is there. Without one it replaces that.
  kernels::Precision precision;
  int dim;
};

// The narrowest precision that holds every element of the dtype.
constexpr kernels::Precision exact_precision(DType dtype) {
  return dtype == DType::float64 ? kernels::Precision::float64
         : is_floating(dtype)    ? kernels::Precision::float32
                                 : kernels::Precision::int64;
}

struct Node {
  std::variant<const AtenOp*, PointwisePrim, ReducePrim, ScanPrim, ViewPrim, WritePrim,
               AssemblePrim, GatherPrim, ScatterPrim>
      op;
  Arguments args;
  std::vector<ValueId> results;  // Lists are flattened, and kNoValue is what is no new tensor.
  std::vector<double> numbers;   // Its results that are numbers, as they were while tracing.

  // Null for a primitive.
  const AtenOp* aten() const;
  // By its name in the schema. A parameter that the schema lacks is not given.
  const Argument& arg(std::string_view name) const;
};

using Nodes = std::vector<Node>;

// A result, and the layout that the caller was promised when the graph was traced.
struct Promise {
  ValueId value = kNoValue;
  Meta meta;
};

struct Graph {
  std::shared_ptr<ShapeEnv> shapes = std::make_shared<ShapeEnv>();
  std::deque<Value> values;  // Numbered by ValueId. References to them stay valid.
  std::vector<ValueId> inputs;
  std::vector<ValueId> constants;  // Real tensors that the tracer did not see being made.
  Nodes forward;
  std::vector<Promise> outputs;
  std::vector<ValueId> tangents;  // For each output, if there is a backward; kNoValue for none.
  Nodes backward;
  std::vector<Promise> gradients;  // For each input, likewise.
  // Once it is functional: an input, and the value that it is to hold after the call.
  std::vector<std::pair<ValueId, ValueId>> mutations;
  // And each storage that was written to, with each of the values that replaced it.
  std::vector<std::pair<ValueId, ValueId>> versions;
  // The functional graph's nodes, forward and backward, with which ATen checks the records.
  Nodes undecomposed;
  bool is_on_cuda = false;

  const Meta& meta(ValueId id) const { return values[id].meta; }
  const Meta& meta(const Argument& arg) const { return meta(arg.value); }
  // With no `base`, the value has a storage of its own.
  ValueId add_value(Meta meta, ValueId base = kNoValue);
};

// Whether none of the node's results has its layout from ATen.
bool follows_laws(const Graph& graph, const Node& node);

std::string to_text(const Graph& graph);
std::string symbols_and_guards(const Graph& graph);

// Calls `action` on every argument that is a value, in lists too.
template <typename ArgumentList, typename Action>
void for_each_value(ArgumentList& args, const Action& action) {
  for (auto& arg : args) {
    if (arg.kind == Argument::Kind::value) action(arg.value);
    for_each_value(arg.items, action);
  }
}

// A check of the native pipeline has failed, or it declines a program.
class PipelineError : public std::runtime_error {
 public:
  // `type` stands where a Python exception's class would: "StrideMismatch", "Unsupported".
  PipelineError(std::string type, const std::string& message)
      : std::runtime_error(message), type_(std::move(type)) {}

  const std::string& type() const { return type_; }

 private:
  std::string type_;
};

// Whether ATen's result is just what its record says. Throws if a rule or a law was wrong about it.
bool is_as_recorded(const Geometry& actual, const Geometry& recorded, const Value& value,
                    std::string_view op);

// Throws unless a tensor is what the graph records.
void check_against_record(const Geometry& actual, DType actual_dtype, const Geometry& recorded,
                          DType recorded_dtype, std::string_view what);

}  // namespace stridefuzz::tracer
