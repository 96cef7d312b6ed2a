// The unchanged sketch on a simulated UNO with two shields and three motors, as a shared library.
// Each rotor follows its coil currents, so it shows what the sketch did, not what it believes.

#include <cmath>
#include <new>

#include "../gimbal/gimbal.ino"

HardwareSerial Serial;
TwoWire Wire;

namespace {

constexpr size_t SERIAL_BUFFER = 63, WIRE_BUFFER = 32;
constexpr double BYTE_MICROS = 9 / 0.4, LOOP_MICROS = 50;
constexpr uint64_t CLOCK_AT_START = (1ull << 32) - 3000000;  // micros() soon wraps, as after 71 minutes

struct Pca9685 {
  uint8_t registers[256] = {0x11};  // asleep after power-up
  bool connected = true;

  double duty(int channel) const {
    const uint8_t* led = registers + 6 + 4 * channel;
    if (registers[0] & 0x10 || led[3] & 0x10) return 0;
    return led[1] & 0x10 ? 1 : (((led[3] << 8 | led[2]) - (led[1] << 8 | led[0])) & 4095) / 4096.0;
  }
};

struct Motor {
  int shield, pwmA, inA2, inA1, inB1, inB2, pwmB;
  double microsteps = 0, current = 0;
};

Pca9685 chips[2];
Motor motors[] = {{0, 8, 9, 10, 11, 12, 13}, {0, 2, 3, 4, 5, 6, 7}, {1, 8, 9, 10, 11, 12, 13}};
uint64_t now = CLOCK_AT_START, due = CLOCK_AT_START;

void followCoils() {
  for (Motor& motor : motors) {
    const Pca9685& chip = chips[motor.shield];
    const double a = chip.duty(motor.pwmA) * (chip.duty(motor.inA2) - chip.duty(motor.inA1));
    const double b = chip.duty(motor.pwmB) * (chip.duty(motor.inB1) - chip.duty(motor.inB2));
    motor.current = std::hypot(a, b);
    if (motor.current > 0) motor.microsteps += std::remainder(std::atan2(b, a) * 32 / M_PI - motor.microsteps, 64);
  }
}

}  // namespace

uint32_t micros() { return now; }

int HardwareSerial::read() {
  const uint8_t byte = toBoard.front();
  toBoard.erase(0, 1);
  return byte;
}

uint8_t TwoWire::endTransmission() {
  now += (bytes.size() + 1) * BYTE_MICROS;
  if (bytes.size() > WIRE_BUFFER) return 1;
  if (address >> 1 != 0x60 >> 1 || !chips[address & 1].connected) return 2;
  uint8_t* registers = chips[address & 1].registers;
  uint8_t number = bytes[0];
  for (size_t i = 1; i < bytes.size(); ++i) {
    registers[number] = bytes[i];
    number += registers[0] & 0x20 ? 1 : 0;
  }
  followCoils();
  return 0;
}

int TwoWire::read() { return chips[address & 1].registers[bytes[0]]; }

extern "C" {

void board_reset(bool powerLost) {
  if (powerLost) {
    memset(&memory, 0xA5, sizeof memory);
    chips[0] = chips[1] = Pca9685();
    followCoils();
  }
  Serial = HardwareSerial();
  new (&controller) Controller(memory);
  setup();
}

void board_run(int microseconds) {
  for (due += microseconds; now < due; now += LOOP_MICROS) loop();
}

// Bytes arrive at about the line's speed, and are lost if the sketch lets its buffer fill.
void board_write(const char* data, int size) {
  for (int i = 0; i < size; ++i) {
    if (Serial.toBoard.size() < SERIAL_BUFFER) Serial.toBoard += data[i];
    board_run(87);
  }
}

int board_read(char* data, int size) {
  const int count = Serial.toHost.copy(data, size);
  Serial.toHost.erase(0, count);
  return count;
}

double board_seconds() { return (due - CLOCK_AT_START) * 1e-6; }
double board_rotor(int motor) { return motors[motor].microsteps; }
double board_current(int motor) { return motors[motor].current; }
void board_connect_shield(int shield, bool connected) { chips[shield].connected = connected; }
}
