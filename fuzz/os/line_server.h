#pragma once

#include <filesystem>
#include <functional>
#include <thread>

namespace stridefuzz {

// Answers each line that any process sends to a socket in a folder, one line at a time.
class LineServer {
 public:
  // A client whose line makes this throw is hung up on.
  using Answer = std::function<std::string(const std::string&)>;

  // Throws EnvironmentError.
  LineServer(const std::filesystem::path& socket, Answer answer);
  LineServer(const LineServer&) = delete;
  LineServer& operator=(const LineServer&) = delete;
  // Hangs up on all clients.
  ~LineServer();

 private:
  void serve();
  bool read_from(int client, std::string& unread);

  Answer answer_;
  int listener_ = -1;
  std::thread thread_;
};

}  // namespace stridefuzz
