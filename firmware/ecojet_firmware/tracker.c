// Follows each part from the sensor to the gates. A part is rejected unless its own verdict says otherwise in time.
#include <string.h>

#include "controller.h"

// A tick has 800 clocks on the ATmega, and the serial link needs half of them.
#define EACH_TICK static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline))
#define TICKS_A_ROUND 200
#define ROUNDS(ms) ((ms) * 1000L / TICK_US / TICKS_A_ROUND)
#define LATCHED_FAULTS (FAULT_OVERFLOW | FAULT_UNCONFIRMED | FAULT_REJECT_RUN | FAULT_ENCODER)

// The places that a part goes by. Each has a cursor: the next part to get there.
enum { GATE, FIRST_SORT, CONFIRM = FIRST_SORT + SORT_GATES, PLACES };

typedef struct {
  uint32_t position;
  uint16_t clock;
  uint8_t route;  // 0 until its verdict
  uint8_t outcome;
} Slot;

typedef struct {
  bool on;
  uint16_t ticks_otherwise;
} Debounced;

static Configure settings;
static uint32_t clock, position;
static Slot ring[RING_PARTS];
static uint8_t faults = FAULT_UNCONFIGURED | FAULT_STATION;
static uint16_t camera_ticks;
static uint8_t round_ticks, heartbeat_rounds, quiet_rounds, test_rounds, test_outputs;
static Debounced sensor, confirmer;

// All that a new session starts afresh. Cursors are the low bytes of tags.
static struct {
  uint32_t distances[PLACES], due[PLACES];
  bool awaiting[PLACES];
  uint8_t seen, cursors[PLACES];
  uint32_t parts_told, fates_told, passes;
  uint8_t pulsing;
  uint32_t pulse_ends[CONFIRM];
  bool purging;
  uint32_t purge_end, last_part_position, too_long_from, gap_ticks_left;
  uint16_t untracked, rejects_in_a_row;
  uint8_t rejects_unconfirmed, confirmations;
} line;

static Slot* slot_of(uint8_t cursor) { return &ring[cursor % RING_PARTS]; }
EACH_TICK bool reached(uint32_t mark) { return (int32_t)(position - mark) >= 0; }
EACH_TICK bool in_shadow(void) { return settings.mode & MODE_SHADOW; }
EACH_TICK bool stopped(void) { return quiet_rounds >= ROUNDS(STOPPED_AFTER_MS); }

// There may be a part between the sensor and the gate that has no tag, so all of that stretch is rejected.
RARE void purge(void) {
  line.purging = !in_shadow();
  line.purge_end = position + settings.gate + settings.pulse;
}

EACH_TICK bool rose(Debounced* input, bool level) {
  if (level == input->on) {
    input->ticks_otherwise = 0;
    return false;
  }
  if (++input->ticks_otherwise <= settings.debounce_ticks) return false;
  input->ticks_otherwise = 0;
  input->on = level;
  return level;
}

static bool ring_is_full(void) {
  if ((uint8_t)(line.seen - (uint8_t)line.fates_told) >= RING_PARTS) return true;
  for (uint8_t place = FIRST_SORT; place < PLACES; place++)
    if (line.distances[place] && (uint8_t)(line.seen - line.cursors[place]) >= RING_PARTS) return true;
  return false;
}

// Neither the camera nor the gate can tell the newest part from its neighbour.
RARE void crowd_newest_part(void) {
  if (line.cursors[GATE] != line.seen) slot_of(line.seen - 1)->outcome = OUTCOME_CROWDED;
}

// The next part to get to this place is due there, if there is one.
static void await_next(uint8_t place) {
  line.awaiting[place] = line.distances[place] && line.cursors[place] != line.seen;
  // Seeing a part and driving a pin take about a tick between them.
  line.due[place] = slot_of(line.cursors[place])->position + line.distances[place] - !(settings.mode & MODE_ENCODER);
}

RARE void take_part(void) {
  bool crowded = line.gap_ticks_left;
  if (crowded) crowd_newest_part();
  if (position == line.last_part_position) {  // parts are moving, and the encoder is not
    faults |= FAULT_ENCODER;
    purge();
  }
  line.last_part_position = position;
  line.too_long_from = position + settings.longest_part;
  line.gap_ticks_left = settings.gap_ticks;
  quiet_rounds = test_rounds = 0;
  if (ring_is_full()) {
    faults |= FAULT_OVERFLOW;
    line.untracked++;
    purge();
    return;
  }
  *slot_of(line.seen++) = (Slot){position, clock, 0, crowded ? OUTCOME_CROWDED : OUTCOME_UNANSWERED};
  for (uint8_t place = 0; place < PLACES; place++)
    if (line.distances[place] && !line.awaiting[place]) await_next(place);
  if (!crowded) camera_ticks = settings.camera_ticks;
}

static void pulse(uint8_t place, uint8_t output) {
  line.pulsing |= output;
  line.pulse_ends[place] = position + settings.pulse;
}

static void reach_gate(Slot* part) {
  if (part->outcome != OUTCOME_CROWDED && part->route) {
    if (part->route == ROUTE_REJECT) part->outcome = OUTCOME_REJECTED;
    else if (line.purging) part->outcome = OUTCOME_PURGED;
    else if (line.pulsing & OUTPUT_REJECT) part->outcome = OUTCOME_CROWDED;
    else part->outcome = OUTCOME_PASSED;
  }
  if (part->outcome == OUTCOME_PASSED) {
    line.rejects_in_a_row = 0;
    pulse(GATE, OUTPUT_ACCEPT);
  } else if (!in_shadow()) {
    line.pulsing &= ~OUTPUT_ACCEPT;
    pulse(GATE, OUTPUT_REJECT);
    line.rejects_unconfirmed++;
    if (line.rejects_in_a_row < settings.reject_run && ++line.rejects_in_a_row == settings.reject_run)
      faults |= FAULT_REJECT_RUN;
  }
}

static void reach(uint8_t place, Slot* part) {
  if (place == GATE) {
    reach_gate(part);
  } else if (place != CONFIRM) {
    uint8_t gate = place - FIRST_SORT;
    if (part->outcome == OUTCOME_PASSED && part->route == ROUTE_FIRST_SORT_GATE + gate)
      pulse(place, OUTPUT_FIRST_SORT_GATE << gate);
  } else if (part->outcome != OUTCOME_PASSED && !in_shadow()) {
    line.rejects_unconfirmed--;
    if (line.confirmations) line.confirmations--;
    else faults |= FAULT_UNCONFIRMED;
  }
}

RARE void part_is_due(uint8_t place) {
  reach(place, slot_of(line.cursors[place]++));
  await_next(place);
}

EACH_TICK void watch(uint8_t place, uint8_t outputs) {
  if ((line.pulsing & outputs) && reached(line.pulse_ends[place])) line.pulsing &= ~outputs;
  if (line.awaiting[place] && reached(line.due[place])) part_is_due(place);
}

EACH_TICK void move_parts(void) {
  watch(GATE, OUTPUT_REJECT | OUTPUT_ACCEPT);
  watch(FIRST_SORT, OUTPUT_FIRST_SORT_GATE);
  watch(FIRST_SORT + 1, OUTPUT_FIRST_SORT_GATE << 1);
  watch(FIRST_SORT + 2, OUTPUT_FIRST_SORT_GATE << 2);
  watch(CONFIRM, 0);
  if (line.purging && reached(line.purge_end)) line.purging = false;
}

// What needs no more than a coarse clock.
RARE void keep_house(uint8_t inputs) {
  if (!stopped()) quiet_rounds++;
  if (heartbeat_rounds) heartbeat_rounds--;
  if (test_rounds) test_rounds--;
  if (!(settings.mode & MODE_ENCODER) && (line.purging || line.awaiting[GATE])) quiet_rounds = 0;
  faults &= LATCHED_FAULTS;
  if (!heartbeat_rounds) faults |= FAULT_STATION;
  if (!(inputs & INPUT_HEALTHY)) faults |= FAULT_INPUT;
}

EACH_TICK uint8_t gate_outputs(void) {
  if (test_rounds) return test_outputs;
  if (in_shadow()) return OUTPUT_ACCEPT;
  // No air is spent on a belt that stands still, as long as the encoder can be believed.
  if (stopped() && (settings.mode & MODE_ENCODER) && !(faults & FAULT_ENCODER)) return 0;
  return line.purging ? (line.pulsing & ~OUTPUT_ACCEPT) | OUTPUT_REJECT : line.pulsing;
}

uint8_t tracker_tick(uint8_t inputs, uint8_t encoder_rises, int8_t quadrature_steps) {
  clock++;
  if (faults & FAULT_UNCONFIGURED) return OUTPUT_REJECT;
  if (settings.mode & MODE_ENCODER) {
    int8_t steps = settings.mode & MODE_QUADRATURE ? quadrature_steps : (int8_t)encoder_rises;
    position += steps;
    if (steps) quiet_rounds = test_rounds = 0;
  } else {
    position++;
  }

  if (line.gap_ticks_left) line.gap_ticks_left--;
  if (rose(&sensor, inputs & INPUT_SENSOR)) {
    take_part();
  } else if (sensor.on && reached(line.too_long_from)) {  // parts that touch
    crowd_newest_part();
    purge();
  }
  if (rose(&confirmer, inputs & INPUT_CONFIRM) && line.confirmations < line.rejects_unconfirmed) line.confirmations++;
  move_parts();

  if (++round_ticks == TICKS_A_ROUND) {
    round_ticks = 0;
    keep_house(inputs);
  }
  uint8_t outputs = gate_outputs() | (faults ? 0 : OUTPUT_READY);
  if (camera_ticks) {
    camera_ticks--;
    outputs |= OUTPUT_CAMERA | OUTPUT_STROBE;
  }
  return outputs;
}

void tracker_configure(const Configure* wanted) {
  port_hold_ticks();
  settings = *wanted;
  memset(&line, 0, sizeof line);
  uint32_t distances[PLACES] = {settings.gate, settings.sort_0, settings.sort_1, settings.sort_2, settings.confirm};
  memcpy(line.distances, distances, sizeof distances);
  line.last_part_position = line.too_long_from = position - 1;
  faults &= ~FAULT_UNCONFIGURED;
  purge();
  port_release_ticks();
}

void tracker_decide(const Verdict* verdict) {
  if (verdict->tag - line.fates_told >= line.parts_told - line.fates_told) return;
  port_hold_ticks();
  bool before_gate = (uint8_t)(verdict->tag - line.cursors[GATE]) < (uint8_t)(line.seen - line.cursors[GATE]);
  Slot* part = slot_of(verdict->tag);
  if (before_gate && !part->route) part->route = verdict->route;
  port_release_ticks();
}

void tracker_heartbeat(bool healthy) {
  port_hold_ticks();
  heartbeat_rounds = healthy ? ROUNDS(HEARTBEAT_LOST_MS) : 0;
  port_release_ticks();
}

void tracker_test_fire(uint8_t outputs) {
  port_hold_ticks();
  if (stopped() && !in_shadow()) {
    test_outputs = outputs & ~OUTPUT_READY;
    test_rounds = ROUNDS(TEST_PULSE_MS);
  }
  port_release_ticks();
}

void tracker_clear_faults(void) {
  port_hold_ticks();
  faults &= ~LATCHED_FAULTS;
  line.rejects_in_a_row = 0;
  port_release_ticks();
}

void tracker_status(Status* status) {
  port_hold_ticks();
  *status = (Status){clock, 0, line.parts_told, line.untracked, faults, stopped()};
  port_release_ticks();
}

bool tracker_next_part(Part* told) {
  port_hold_ticks();
  bool any = (uint8_t)line.parts_told != line.seen;
  if (any) {
    const Slot* part = slot_of(line.parts_told);
    uint16_t age = clock - part->clock;
    *told = (Part){line.parts_told++, clock - age, part->outcome == OUTCOME_CROWDED};
  }
  port_release_ticks();
  return any;
}

bool tracker_next_fate(Fate* told) {
  port_hold_ticks();
  bool any = line.fates_told != line.parts_told && (uint8_t)line.fates_told != line.cursors[GATE];
  if (any) {
    uint8_t outcome = slot_of(line.fates_told)->outcome;
    line.passes = line.passes << 1 | (outcome == OUTCOME_PASSED);
    *told = (Fate){line.fates_told++, outcome, line.passes};
  }
  port_release_ticks();
  return any;
}
