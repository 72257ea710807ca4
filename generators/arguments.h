#pragma once

#include "generators/draw.h"
#include "generators/schemas.h"

// Arguments that are drawn from a schema, by each parameter's type and name. They are guesses, and
// eager is the filter.
namespace stridefuzz {

Args arguments_from(const Schema& schema, Draw& d);

// What an entry of the table drew, with some of the optional arguments that it left out, and with
// other numbers and dtypes.
Args varied(Args args, const Schema& schema, Draw& d);
// The same with only the optional arguments.
Args with_optional_arguments(Args args, const Schema& schema, Draw& d);

}  // namespace stridefuzz
