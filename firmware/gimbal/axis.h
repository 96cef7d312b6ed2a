// One axis's motion: towards a target, within a speed and an acceleration. Units are microsteps and ticks.
#pragma once

#include <math.h>
#include <stdint.h>

struct Axis {
  int32_t position = 0;
  int32_t target = 0;
  int32_t low = 0;
  int32_t high = 0;
  float maxSpeed = 0;
  float acceleration = 0;
  float speed = 0;
  float fraction = 0;  // of a microstep, kept apart because a float cannot add tiny steps to a large position

  bool moving() const { return speed != 0 || position != target; }

  // Advances one tick and returns the microsteps taken. When braking, the target is wherever it stops.
  int8_t tick(bool braking) {
    const float toGo = (target - position) - fraction;
    float wanted = 0;
    if (!braking) {
      // The speed from which slowing by `acceleration` in each tick covers exactly `toGo`.
      const float stoppable = sqrt(acceleration * (0.25f * acceleration + 2 * fabs(toGo))) - 0.5f * acceleration;
      wanted = copysign(fmin(fmin(stoppable, fabs(toGo)), maxSpeed), toGo);
    }
    speed = fmax(speed - acceleration, fmin(speed + acceleration, wanted));
    fraction += speed;
    const int8_t steps = lround(fraction);
    fraction -= steps;
    position += steps;
    if (braking) target = position;
    if (position == target && fabs(speed) <= acceleration) speed = fraction = 0;
    return steps;
  }
};
