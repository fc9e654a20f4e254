#pragma once
#include <cstdlib>
#include <string>
namespace hastings {
inline double knob(const char* name, double otherwise) {
  const char* value = std::getenv((std::string("K_") + name).c_str());
  return value ? std::atof(value) : otherwise;
}
}
