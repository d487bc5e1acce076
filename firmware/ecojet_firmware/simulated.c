// The port to the simulated belt, which hands over a stretch of ticks at a time.
#include "controller.h"

#define POLLS_A_TICK 4

static uint8_t *sent, *sent_end;

uint8_t port_room(void) { return sent_end - sent > UINT8_MAX ? UINT8_MAX : sent_end - sent; }
void port_send(uint8_t byte) { *sent++ = byte; }
void port_hold_ticks(void) {}
void port_release_ticks(void) {}

// The station's bytes arrive after the ticks. Returns how many bytes were sent to it.
int run(int ticks, const uint8_t* inputs, uint8_t* outputs, const uint8_t* received, int count, uint8_t* buffer,
        int size) {
  sent = buffer;
  sent_end = buffer + size;
  for (int tick = 0; tick < ticks; tick++) {
    outputs[tick] = tracker_tick(inputs[tick], 0, 0);
    link_poll();
  }
  while (count--) link_receive(*received++);
  for (int poll = 0; poll < POLLS_A_TICK; poll++) link_poll();
  return sent - buffer;
}
