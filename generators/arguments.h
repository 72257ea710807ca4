#pragma once

#include "generators/draw.h"
#include "generators/schemas.h"

// Arguments that are drawn from a schema, by each parameter's type and name. They are guesses, and
// eager is the filter.
namespace stridefuzz {

bool may_be_drawn(const Parameter& parameter);
bool is_dimension(const Parameter& parameter);
// Null if the schema has none for it.
const Parameter* parameter_for(const Arg& arg, size_t position, const Schema& schema);

Arg any_argument(const Parameter& parameter, const Schema& schema, Draw& d, const Value& first);
Args arguments_from(const Schema& schema, Draw& d);

// What an entry of the table drew, with some of the optional arguments that it left out, and with
// other numbers and dtypes.
Args varied(Args args, const Schema& schema, Draw& d);
// The same with only the optional arguments.
Args with_optional_arguments(Args args, const Schema& schema, Draw& d);

}  // namespace stridefuzz
