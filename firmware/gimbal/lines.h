// Lines of a letter, whole numbers and a checksum: "T 7 100 -200 300*1A2B". See docs/bench.md.
#pragma once

#include <Arduino.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// CRC-16/XMODEM.
inline uint16_t checksum(const void* data, size_t size) {
  uint16_t crc = 0;
  for (size_t i = 0; i < size; ++i) {
    crc ^= uint16_t(static_cast<const uint8_t*>(data)[i]) << 8;
    for (uint8_t bit = 0; bit < 8; ++bit) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  }
  return crc;
}

struct Line {
  static constexpr uint8_t MAX_NUMBERS = 8;
  char letter;
  uint8_t count;
  int32_t numbers[MAX_NUMBERS];
};

inline void sendLine(const Line& line) {
  char text[1 + 12 * Line::MAX_NUMBERS + 7] = {line.letter};
  size_t length = 1;
  for (uint8_t i = 0; i < line.count; ++i) length += sprintf(text + length, " %ld", long(line.numbers[i]));
  length += sprintf(text + length, "*%04X\n", checksum(text, length));
  Serial.write(text, length);
}

class LineReader {
 public:
  // True when `byte` completes a sound line. Damaged and overlong lines are dropped.
  bool take(char byte, Line& line) {
    if (byte != '\n') {
      if (length < sizeof text) text[length++] = byte;
      return false;
    }
    const uint8_t size = length;
    length = 0;
    if (size == sizeof text) return false;
    text[size] = 0;
    char* const star = strchr(text, '*');
    if (!star || strlen(star) < 5 || strtoul(star + 1, nullptr, 16) != checksum(text, star - text)) return false;
    line.letter = text[0];
    line.count = 0;
    for (char *at = text + 1, *end; at != star; at = end) {
      if (at > star || line.count == Line::MAX_NUMBERS) return false;
      line.numbers[line.count++] = strtol(at, &end, 10);
      if (end == at) return false;
    }
    return line.count > 0;
  }

 private:
  char text[64];
  uint8_t length = 0;
};
