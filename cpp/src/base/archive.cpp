#include "hastings/base/archive.hpp"

namespace hastings {
namespace {

void require(bool holds) {
  if (!holds) throw std::invalid_argument("The saved state is not that of this kernel and target.");
}

}  // namespace

void Archive::copy(void* data, size_t size) {
  if (size == 0) return;
  if (!reads_) return void(written_.append(static_cast<const char*>(data), size));
  require(size <= unread_.size());
  std::memcpy(data, unread_.data(), size);
  unread_.remove_prefix(size);
}

size_t Archive::length(size_t size) {
  size_t stored = size;
  copy(&stored, sizeof stored);
  require(!reads_ || stored <= unread_.size());
  return stored;
}

}  // namespace hastings
