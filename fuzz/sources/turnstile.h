#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>

namespace stridefuzz {

// Lets threads through in the order of their tickets' numbers.
class Turnstile {
 public:
  // Those who keep a thread waiting for longer than `patience` lose their places.
  explicit Turnstile(std::chrono::milliseconds patience) : patience_(patience) {}

  // Holds its place for as long as it lives.
  class Ticket {
   public:
    Ticket(Turnstile& turnstile, uint64_t number) : turnstile_(turnstile), number_(number) {
      const std::lock_guard lock(turnstile_.mutex_);
      turnstile_.places_.insert(number_);
    }
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() {
      const std::lock_guard lock(turnstile_.mutex_);
      turnstile_.places_.erase(number_);
      turnstile_.moved_.notify_all();
    }

    void await_turn() const {
      std::unique_lock lock(turnstile_.mutex_);
      std::set<uint64_t>& places = turnstile_.places_;
      const auto is_first = [&] { return places.lower_bound(number_) == places.begin(); };
      if (!turnstile_.moved_.wait_for(lock, turnstile_.patience_, is_first))
        places.erase(places.begin(), places.lower_bound(number_));
    }

   private:
    Turnstile& turnstile_;
    const uint64_t number_;
  };

 private:
  const std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::condition_variable moved_;
  std::set<uint64_t> places_;
};

}  // namespace stridefuzz
