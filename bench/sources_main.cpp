// Prints program files as a JSON list of Python sources, as a static pipeline gets them.

#include <iostream>
#include <nlohmann/json.hpp>

#include "fuzz/os/files.h"
#include "fuzz/schedule/schedule.h"
#include "program/python.h"
#include "program/text.h"

int main(int argc, char** argv) try {
  using namespace stridefuzz;
  nlohmann::json sources = nlohmann::json::array();
  for (int i = 1; i < argc; ++i) {
    const std::vector<uint8_t> text = read_bytes(argv[i]);
    const Program program =
        fitted_to(Target::layout_predictor(), parse_program(std::string(text.begin(), text.end())));
    sources.push_back({{"source", to_python(program, "cpu")}, {"calls", program.calls.size()}});
  }
  std::cout << sources << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
