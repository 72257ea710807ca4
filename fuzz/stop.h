#pragma once

#include <exception>

namespace stridefuzz {

// Thrown out of any wait for a process once a stop has been asked for.
class Stopped : public std::exception {};

// Makes SIGINT, SIGTERM and SIGHUP ask for a stop.
void stop_on_signals();
void request_stop();
bool stop_requested();

}  // namespace stridefuzz
