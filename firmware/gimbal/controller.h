// The gimbal's rules: what the host may ask, and when the motors must halt.
#pragma once

#include <stddef.h>

#include "axis.h"
#include "lines.h"
#include "shield.h"

constexpr int32_t PROTOCOL_VERSION = 1;
constexpr uint32_t TICK_MICROS = 4000;  // three bursts on the I2C bus take about half of it
constexpr float TICKS_PER_SECOND = 1e6 / TICK_MICROS;
constexpr uint32_t SILENCE_MICROS = 500000;
constexpr int32_t MAX_SPEED = 2000;  // half a full step in a tick
constexpr int32_t MAX_ACCELERATION = 50000;
constexpr int32_t MAX_POSITION = 999999;

enum State : uint8_t { IDLE, MOVING, STOPPED, HOST_SILENT, SHIELD_FAULT, UNCONFIGURED };
enum Verdict : uint8_t { ACCEPTED, MALFORMED, NOT_ZEROED, BEYOND_LIMITS, BUSY, HALTED };

// Opening the serial port resets an UNO while its shields go on holding the motors. This outlives that
// reset, and its checksum fails after a loss of power.
struct Memory {
  int32_t zeroing;  // the host's name for the zero; 0 while there is none
  int32_t position[shield::MOTORS];
  uint8_t phase[shield::MOTORS];
  uint16_t check;

  uint16_t sum() const { return ~checksum(this, offsetof(Memory, check)); }
};

class Controller {
 public:
  explicit Controller(Memory& memory) : memory(memory) {}

  void begin() {
    if (!shield::wake() || memory.check != memory.sum()) memory = Memory();
    for (uint8_t i = 0; i < shield::MOTORS; ++i) axes[i].position = axes[i].target = memory.position[i];
    driveAll();
    lastTick = lastHeard = micros();
  }

  void update() {
    Line line;
    if (Serial.available() && reader.take(Serial.read(), line)) {
      lastHeard = micros();
      reply(line.numbers[0], obey(line.letter, line.numbers + 1, line.count - 1));
    }
    const uint32_t now = micros();
    if (now - lastTick < TICK_MICROS) return;
    // Late ticks are dropped, not caught up: a burst of steps would be lost.
    lastTick = now - lastTick < 2 * TICK_MICROS ? lastTick + TICK_MICROS : now;
    if (halt == IDLE && moving() && now - lastHeard > SILENCE_MICROS) halt = HOST_SILENT;
    if (!moving()) return;
    for (uint8_t i = 0; i < shield::MOTORS; ++i) {
      const int8_t steps = axes[i].tick(halt != IDLE);
      memory.phase[i] += steps;
      if (steps && !shield::drive(i, memory.phase[i], true)) return fault();
    }
    remember();
  }

 private:
  Verdict obey(char letter, const int32_t* values, uint8_t count) {
    if (letter == 'P' && count == 0) return ACCEPTED;
    if (letter == 'C' && count == 5) return configure(values[0], values[1], values[2], values[3], values[4]);
    if (letter == 'T' && count == shield::MOTORS) return setTargets(values);
    if (letter == 'Z' && count == 1) return setZero(values[0]);
    if (letter == 'S' && count == 0) {
      if (halt == IDLE) halt = STOPPED;
      return ACCEPTED;
    }
    if (letter == 'G' && count == 0) {
      if (halt == SHIELD_FAULT) return HALTED;
      if (halt != IDLE && moving()) return BUSY;
      halt = IDLE;
      return ACCEPTED;
    }
    return MALFORMED;
  }

  Verdict configure(int32_t motor, int32_t low, int32_t high, int32_t speed, int32_t acceleration) {
    if (motor < 0 || motor >= shield::MOTORS) return MALFORMED;
    if (low < -MAX_POSITION || low > 0 || high < 0 || high > MAX_POSITION) return BEYOND_LIMITS;
    if (speed < 1 || speed > MAX_SPEED || acceleration < 1 || acceleration > MAX_ACCELERATION) return BEYOND_LIMITS;
    if (moving()) return BUSY;
    Axis& axis = axes[motor];
    axis.low = low;
    axis.high = high;
    axis.maxSpeed = speed / TICKS_PER_SECOND;
    axis.acceleration = acceleration / (TICKS_PER_SECOND * TICKS_PER_SECOND);
    return ACCEPTED;
  }

  Verdict setTargets(const int32_t* targets) {
    if (!memory.zeroing) return NOT_ZEROED;
    if (halt != IDLE || !configured()) return HALTED;
    for (uint8_t i = 0; i < shield::MOTORS; ++i) {
      if (targets[i] < axes[i].low || targets[i] > axes[i].high) return BEYOND_LIMITS;
    }
    for (uint8_t i = 0; i < shield::MOTORS; ++i) axes[i].target = targets[i];
    return ACCEPTED;
  }

  // A name makes this attitude the zero and holds it; 0 lets the motors go.
  Verdict setZero(int32_t zeroing) {
    if (moving()) return BUSY;
    if (halt == SHIELD_FAULT) halt = STOPPED;
    shield::wake();
    for (Axis& axis : axes) axis.position = axis.target = 0;
    memory.zeroing = zeroing;
    driveAll();
    return halt == SHIELD_FAULT ? HALTED : ACCEPTED;
  }

  void driveAll() {
    bool answered = true;
    for (uint8_t i = 0; i < shield::MOTORS; ++i) answered &= shield::drive(i, memory.phase[i], memory.zeroing);
    answered ? remember() : fault();
  }

  // Steps may have been lost, so the zero is gone.
  void fault() {
    halt = SHIELD_FAULT;
    memory.zeroing = 0;
    for (Axis& axis : axes) axis.target = axis.position, axis.speed = axis.fraction = 0;
    remember();
  }

  void remember() {
    for (uint8_t i = 0; i < shield::MOTORS; ++i) memory.position[i] = axes[i].position;
    memory.check = memory.sum();
  }

  bool moving() const { return axes[0].moving() || axes[1].moving() || axes[2].moving(); }
  bool configured() const { return axes[0].maxSpeed > 0 && axes[1].maxSpeed > 0 && axes[2].maxSpeed > 0; }

  void reply(int32_t number, Verdict verdict) const {
    const State state = !configured() ? UNCONFIGURED : halt != IDLE ? halt : moving() ? MOVING : IDLE;
    sendLine({'R', 8, {number, PROTOCOL_VERSION, verdict, state, memory.zeroing, axes[0].position,
                       axes[1].position, axes[2].position}});
  }

  Memory& memory;
  Axis axes[shield::MOTORS];
  LineReader reader;
  State halt = IDLE;  // or why motion is barred, until the host lifts that
  uint32_t lastTick = 0;
  uint32_t lastHeard = 0;
};
