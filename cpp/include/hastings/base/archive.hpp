#pragma once
#include <any>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "hastings/base/basics.hpp"

namespace hastings {

/// The state of a run as bytes, which only the same build can read back.
///
/// A class lists what lasts from one step to the next, once, for both directions:
/// `void persist(Archive& archive) { archive(scale_, tally_); }`. Reading starts from an object as
/// it was constructed, so settings that never change are left out, and so is scratch space.
class Archive {
 public:
  Archive() = default;                                                        ///< To write.
  explicit Archive(std::string_view bytes) : unread_(bytes), reads_(true) {}  ///< To read.

  bool reads() const { return reads_; }
  bool exhausted() const { return unread_.empty(); }
  std::string take() { return std::move(written_); }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

  /// Numbers whose count the reader knows already.
  void in_place(std::span<double> values) { copy(values.data(), values.size_bytes()); }

  /// For parts that users write, most of which have no state.
  template <class Part>
  void state_of(Part& part) {
    if constexpr (requires { part.persist(*this); }) part.persist(*this);
  }

 private:
  template <class T>
  static constexpr bool plain =
      std::is_trivially_copyable_v<T> && !requires(T value, Archive& own) { value.persist(own); };

  void copy(void* data, size_t size);

  /// A length, which is checked when read, so that damage cannot ask for absurd memory.
  size_t length(size_t size);

  template <class T>
  void transfer(T& value) {
    if constexpr (plain<T>) {
      copy(&value, sizeof value);
    } else if constexpr (requires { value.persist(*this); }) {
      value.persist(*this);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.has_value(); }) {
      if (!length(value.has_value())) return value.reset();
      transfer(reads_ ? value.emplace() : *value);
    } else if constexpr (requires { value.cols(); }) {
      Index rows = value.rows(), cols = value.cols();
      (*this)(rows, cols);
      if (Index(length(rows * cols)) != rows * cols) throw std::length_error("Damaged state.");
      value.resize(rows, cols);
      copy(value.data(), value.size() * sizeof *value.data());
    } else {
      value.resize(length(value.size()));
      if constexpr (plain<typename T::value_type>) {
        copy(value.data(), value.size() * sizeof *value.data());
      } else {
        for (auto& element : value) transfer(element);
      }
    }
  }

  template <class Key, class Value>
  void transfer(std::map<Key, Value>& map) {
    std::vector<std::pair<Key, Value>> items(map.begin(), map.end());
    transfer(items);
    if (reads_) map = {items.begin(), items.end()};
  }

  /// What is shared is stored once, and is shared again when read.
  template <class T>
  void transfer(std::shared_ptr<T>& pointer) {
    using Object = std::remove_const_t<T>;
    if (!length(bool(pointer))) return pointer.reset();
    size_t number = reads_ ? 0 : numbers_.try_emplace(pointer.get(), objects_.size()).first->second;
    transfer(number);
    if (number < objects_.size()) {
      pointer = std::any_cast<std::shared_ptr<T>>(objects_[number]);
      return;
    }
    if (reads_) pointer = std::make_shared<Object>();
    objects_.emplace_back(pointer);
    transfer(const_cast<Object&>(*pointer));
  }

  std::string written_;
  std::string_view unread_;
  bool reads_ = false;
  std::map<const void*, size_t> numbers_;
  std::vector<std::any> objects_;
};

}  // namespace hastings
