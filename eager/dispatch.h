#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "program/program.h"

// A Program's calls, made through LibTorch's dispatcher.
namespace stridefuzz {

using Tensors = std::vector<at::Tensor>;
using Scope = std::unordered_map<std::string, at::Tensor>;

c10::ScalarType scalar_type(DType dtype);
DType dtype_of(c10::ScalarType type);
DType dtype_of(const at::Tensor& tensor);

// Python's conversion of a number, for a parameter that is a float or a tensor.
c10::IValue coerced(const c10::IValue& number, const c10::TypePtr& type);

// These throw c10::Error for a call that LibTorch does not have or does not accept.
c10::OperatorHandle find_op(const std::string& schema_name);
// One tensor for each result, with lists flattened. An absent result is an undefined tensor,
// and a number is a wrapped one.
Tensors dispatch(const Call& call, const Scope& scope);

// Whether Python sees the operator's result as a tuple or a list.
bool returns_many(const std::string& schema_name);

}  // namespace stridefuzz
