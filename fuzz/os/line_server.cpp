#include "fuzz/os/line_server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <vector>

#include "fuzz/os/errors.h"

namespace stridefuzz {

LineServer::LineServer(const std::filesystem::path& socket, Answer answer)
    : answer_(std::move(answer)), listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // The path of a socket has 107 bytes at most.
  const int folder = open(socket.parent_path().c_str(), O_PATH | O_CLOEXEC);
  sockaddr_un address{AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder, socket.filename().string())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  const bool listens =
      bind(listener_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener_, SOMAXCONN) == 0;
  const std::string why = std::strerror(errno);
  close(folder);
  if (!listens) {
    close(listener_);
    throw EnvironmentError(fmt::format("cannot make the socket {}: {}", socket.string(), why));
  }
  // Signals are for the thread that waits for the command.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  thread_ = std::thread(&LineServer::serve, this);
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}

LineServer::~LineServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

// False once the client is to be hung up on.
bool LineServer::read_from(int client, std::string& unread) try {
  std::array<char, 65536> chunk;
  const ssize_t count = read(client, chunk.data(), chunk.size());
  if (count <= 0) return false;
  unread.append(chunk.data(), count);
  // A client waits for each answer, so nothing follows the end of its line.
  if (unread.back() != '\n') return true;
  const std::string reply = answer_(std::exchange(unread, {})) + "\n";
  return send(client, reply.data(), reply.size(), MSG_NOSIGNAL) == std::ssize(reply);
} catch (const std::exception&) {
  return false;
}

void LineServer::serve() {
  std::map<int, std::string> clients;
  for (bool is_open = true; is_open;) {
    std::vector<pollfd> sources{{listener_, POLLIN, 0}};
    for (const auto& client : clients) sources.push_back({client.first, POLLIN, 0});
    poll(sources.data(), sources.size(), -1);
    for (const pollfd& source : sources) {
      if (source.revents == 0) continue;
      if (source.fd == listener_) {
        is_open = (source.revents & POLLHUP) == 0;
        const int client = is_open ? accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC) : -1;
        if (client >= 0) clients[client];
      } else if (!read_from(source.fd, clients.at(source.fd))) {
        close(source.fd);
        clients.erase(source.fd);
      }
    }
  }
  for (const auto& client : clients) close(client.first);
}

}  // namespace stridefuzz
