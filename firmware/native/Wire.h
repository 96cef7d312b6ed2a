// The part of the Wire library that the sketch uses, for running it on the host.
#pragma once

#include <stdint.h>

#include <vector>

struct TwoWire {
  uint8_t address = 0;
  std::vector<uint8_t> bytes;

  void begin() {}
  void setClock(uint32_t) {}
  void setWireTimeout(uint32_t, bool) {}
  void beginTransmission(uint8_t to) { address = to, bytes.clear(); }
  void write(uint8_t byte) { bytes.push_back(byte); }
  uint8_t endTransmission();
  uint8_t requestFrom(uint8_t, uint8_t count) { return count; }
  int read();
};

extern TwoWire Wire;
