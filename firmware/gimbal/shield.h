// The steppers on two Adafruit Motor Shields V2, written straight to their PCA9685 chips. One burst sets a
// whole motor, which is what lets three of them move together.
#pragma once

#include <Wire.h>
#include <stdint.h>

namespace shield {

constexpr uint8_t MOTORS = 3;
constexpr uint8_t PHASES = 64;  // microsteps in a cycle of the coil currents: four full steps
constexpr uint8_t ADDRESS[MOTORS] = {0x60, 0x60, 0x61};
constexpr uint8_t FIRST_CHANNEL[MOTORS] = {8, 2, 8};  // terminals M1+M2, M3+M4, M1+M2

constexpr uint8_t MODE1 = 0x00, CHANNEL0 = 0x06, PRESCALE = 0xFE;
constexpr uint8_t SLEEP = 0x10, AUTO_INCREMENT = 0x20;
constexpr uint8_t PRESCALE_1526_HZ = 3;
constexpr uint16_t FULL = 4096;
constexpr uint16_t QUARTER_SINE[PHASES / 4 + 1] = {0,    401,  799,  1189, 1567, 1930, 2275, 2598, 2896,
                                                   3165, 3405, 3611, 3783, 3919, 4016, 4075, 4095};

inline void writeRegister(uint8_t address, uint8_t number, uint8_t value) {
  Wire.beginTransmission(address);
  Wire.write(number);
  Wire.write(value);
  Wire.endTransmission();
}

inline bool isAwake(uint8_t address) {
  Wire.beginTransmission(address);
  Wire.write(MODE1);
  return Wire.endTransmission() == 0 && Wire.requestFrom(address, uint8_t(1)) == 1 &&
         (Wire.read() & (SLEEP | AUTO_INCREMENT)) == AUTO_INCREMENT;
}

// True if both shields were running already. Those are left alone: a moment's sleep would drop the model.
inline bool wake() {
  Wire.begin();
  Wire.setClock(400000);
  Wire.setWireTimeout(3000, true);
  bool running = true;
  for (uint8_t address = ADDRESS[0]; address <= ADDRESS[MOTORS - 1]; ++address) {
    if (isAwake(address)) continue;
    running = false;
    writeRegister(address, MODE1, SLEEP);
    writeRegister(address, PRESCALE, PRESCALE_1526_HZ);
    writeRegister(address, MODE1, AUTO_INCREMENT);
  }
  return running;
}

inline int16_t sine(uint8_t phase) {
  const uint8_t inHalf = phase % (PHASES / 2);
  const int16_t size = QUARTER_SINE[inHalf <= PHASES / 4 ? inHalf : PHASES / 2 - inHalf];
  return phase % PHASES < PHASES / 2 ? size : -size;
}

inline void writeChannel(uint16_t duty) {
  const uint16_t on = duty == FULL ? FULL : 0, off = duty == 0 ? FULL : duty % FULL;
  Wire.write(uint8_t(on));
  Wire.write(uint8_t(on >> 8));
  Wire.write(uint8_t(off));
  Wire.write(uint8_t(off >> 8));
}

inline bool drive(uint8_t motor, uint8_t phase, bool powered) {
  const int16_t a = powered ? sine(phase + PHASES / 4) : 0, b = powered ? sine(phase) : 0;
  Wire.beginTransmission(ADDRESS[motor]);
  Wire.write(uint8_t(CHANNEL0 + 4 * FIRST_CHANNEL[motor]));
  // A coil's inputs stay set at zero duty: with both low, the bridge would float instead of braking.
  writeChannel(a < 0 ? -a : a);                // PWMA
  writeChannel(powered && a >= 0 ? FULL : 0);  // AIN2
  writeChannel(a < 0 ? FULL : 0);              // AIN1
  writeChannel(powered && b >= 0 ? FULL : 0);  // BIN1
  writeChannel(b < 0 ? FULL : 0);              // BIN2
  writeChannel(b < 0 ? -b : b);                // PWMB
  return Wire.endTransmission() == 0;
}

}  // namespace shield
