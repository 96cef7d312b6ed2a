// The part of the Arduino core that the sketch uses, for running it on the host.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <string>

uint32_t micros();

struct HardwareSerial {
  std::string toBoard, toHost;

  void begin(long) {}
  int available() const { return toBoard.size(); }
  int read();
  void write(const char* text, size_t length) { toHost.append(text, length); }
};

extern HardwareSerial Serial;
