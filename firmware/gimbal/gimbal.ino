// A three-axis bench gimbal for a scale ship model: Arduino UNO and two Adafruit Motor Shields V2.
// It needs no library beyond the Arduino core. Wiring and protocol are in docs/bench.md.

#include "controller.h"

Memory memory __attribute__((section(".noinit")));
Controller controller(memory);

void setup() {
  Serial.begin(115200);
  controller.begin();
}

void loop() { controller.update(); }
