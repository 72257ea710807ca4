// libFuzzer target: any text either gets a ParseError, or is a program that round-trips.

#include <cstdlib>

#include "program/python.h"
#include "program/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace stridefuzz;
  Program program;
  try {
    program = parse_program({reinterpret_cast<const char*>(data), size});
  } catch (const ParseError&) {
    return 0;
  }
  // Texts are compared, since a NaN among the arguments is not equal to itself.
  const std::string text = to_text(program);
  const Program again = parse_program(text);
  if (to_text(again) != text || to_python(again) != to_python(program)) std::abort();
  return 0;
}
