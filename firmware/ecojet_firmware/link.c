// Frames to and from the station. Only CONFIGURE is taken from outside the current session.
#include <string.h>

#include "controller.h"

#define CRC_BYTES 4
#define HEAD_BYTES 6
// Every byte of the longest message escaped, and two delimiters.
#define ROOM_TO_SEND (2 * (HEAD_BYTES + sizeof(Status) + CRC_BYTES) + 2)

typedef struct __attribute__((packed)) {
  uint8_t version, kind;
  uint32_t session;
  union {
    Configure configure;
    Verdict verdict;
    Heartbeat heartbeat;
    TestFire test_fire;
    Status status;
    Part part;
    Fate fate;
    uint8_t longest[MAX_FRAME_BYTES - HEAD_BYTES];
  };
} Frame;

static Frame incoming, outgoing;
static uint8_t received;
static bool escaping;
static uint32_t session, unanswered_stamp, last_status_clock;

// zlib's CRC-32, four bits at a time.
static uint32_t crc32(const uint8_t* bytes, uint8_t count) {
  static uint32_t table[16];
  if (!table[1]) {
    for (uint8_t nibble = 0; nibble < 16; nibble++) {
      uint32_t entry = nibble;
      for (uint8_t bit = 0; bit < 4; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xEDB88320 : 0);
      table[nibble] = entry;
    }
  }
  uint32_t crc = 0xFFFFFFFF;
  while (count--) {
    crc ^= *bytes++;
    crc = crc >> 4 ^ table[crc & 15];
    crc = crc >> 4 ^ table[crc & 15];
  }
  return ~crc;
}

static void send(uint8_t kind, uint8_t size) {
  uint8_t* bytes = (uint8_t*)&outgoing;
  outgoing.version = VERSION;
  outgoing.kind = kind;
  outgoing.session = session;
  size += HEAD_BYTES;
  uint32_t crc = crc32(bytes, size);
  memcpy(bytes + size, &crc, CRC_BYTES);
  port_send(END);
  for (uint8_t index = 0; index < size + CRC_BYTES; index++) {
    uint8_t byte = bytes[index];
    if (byte == END || byte == ESCAPE) {
      port_send(ESCAPE);
      byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
    }
    port_send(byte);
  }
  port_send(END);
}

static bool is(uint8_t kind, uint8_t size) {
  return incoming.kind == kind && received == HEAD_BYTES + size + CRC_BYTES;
}

static void act(void) {
  if (received < HEAD_BYTES + CRC_BYTES || received > sizeof incoming || incoming.version != VERSION) return;
  uint32_t crc = crc32((uint8_t*)&incoming, received - CRC_BYTES);
  if (memcmp(&crc, (uint8_t*)&incoming + received - CRC_BYTES, CRC_BYTES) || !incoming.session) return;
  if (incoming.session != session) {
    if (!is(KIND_CONFIGURE, sizeof(Configure))) return;
    session = incoming.session;
    unanswered_stamp = 0;
    tracker_configure(&incoming.configure);
  } else if (is(KIND_VERDICT, sizeof(Verdict))) {
    tracker_decide(&incoming.verdict);
  } else if (is(KIND_HEARTBEAT, sizeof(Heartbeat))) {
    tracker_heartbeat(incoming.heartbeat.healthy);
    unanswered_stamp = incoming.heartbeat.stamp;
  } else if (is(KIND_TEST_FIRE, sizeof(TestFire))) {
    tracker_test_fire(incoming.test_fire.outputs);
  } else if (is(KIND_CLEAR, 0)) {
    tracker_clear_faults();
  }
}

void link_receive(uint8_t byte) {
  if (byte == END) {
    act();
    received = 0;
  } else if (byte != ESCAPE && received <= sizeof incoming) {  // one past its size marks a frame that is too long
    uint8_t meant = !escaping ? byte : byte == ESCAPED_END ? END : ESCAPE;
    if (received < sizeof incoming) ((uint8_t*)&incoming)[received] = meant;
    received++;
  }
  escaping = byte == ESCAPE;
}

void link_poll(void) {
  if (port_room() < ROOM_TO_SEND) return;
  if (tracker_next_part(&outgoing.part)) return send(KIND_PART, sizeof(Part));
  if (tracker_next_fate(&outgoing.fate)) return send(KIND_FATE, sizeof(Fate));
  tracker_status(&outgoing.status);
  if (!unanswered_stamp && outgoing.status.clock - last_status_clock < IDLE_STATUS_MS * 1000L / TICK_US) return;
  last_status_clock = outgoing.status.clock;
  outgoing.status.stamp = unanswered_stamp;
  unanswered_stamp = 0;
  send(KIND_STATUS, sizeof(Status));
}
