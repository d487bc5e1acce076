// The controller, apart from any chip: tracker.c follows the parts, and link.c talks to the station.
#pragma once
#include <stdbool.h>

#include "protocol.h"

// A port calls this every TICK_US, from an interrupt, and drives the outputs that it returns.
uint8_t tracker_tick(uint8_t inputs, uint8_t encoder_rises, int8_t quadrature_steps);

// A port calls these from its main loop.
void link_receive(uint8_t byte);
void link_poll(void);

// A port provides these.
uint8_t port_room(void);
void port_send(uint8_t byte);
void port_hold_ticks(void);
void port_release_ticks(void);

// The tracker, for the link.
void tracker_configure(const Configure* settings);
void tracker_decide(const Verdict* verdict);
void tracker_heartbeat(bool healthy);
void tracker_test_fire(uint8_t outputs);
void tracker_clear_faults(void);
void tracker_status(Status* status);
bool tracker_next_part(Part* part);
bool tracker_next_fate(Fate* fate);
