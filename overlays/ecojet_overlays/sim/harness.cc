// The clock loop around the compiled gateware. machine.py mirrors Streams.
#include <cstdint>

#include "Vcore.h"

struct Streams {
  const uint64_t* beats;
  uint32_t* words;
  uint64_t* beat_clocks;  // when each was taken; may be null
  uint64_t* word_clocks;
  uint64_t beat_count, beats_sent, word_capacity, words_received;
  uint64_t ends_packet, receiving;
  uint64_t source_stall, sink_stall;  // chances, in 65536ths
  uint64_t random, clock;
};

struct Machine {
  VerilatedContext context;
  Vcore core{&context};
  Streams* streams;

  bool stalls(uint64_t chance) {
    if (!chance) return false;
    streams->random = streams->random * 6364136223846793005u + 1442695040888963407u;
    return streams->random >> 48 < chance;
  }

  // No output depends on an input within a clock, so they are sampled before the edge without settling.
  void tick() {
    Streams& s = *streams;
    if (s.beats_sent == s.beat_count) {
      core.s_axis_tvalid = 0;  // an aborted transfer takes its beat back
    } else if (!core.s_axis_tvalid && !stalls(s.source_stall)) {
      core.s_axis_tvalid = 1;
      core.s_axis_tdata = s.beats[s.beats_sent];
      core.s_axis_tlast = s.ends_packet && s.beats_sent + 1 == s.beat_count;
    }
    core.m_axis_tready = s.receiving && s.words_received < s.word_capacity && !stalls(s.sink_stall);
    bool sent = core.s_axis_tvalid && core.s_axis_tready;
    if (core.m_axis_tvalid && core.m_axis_tready) {
      if (s.word_clocks) s.word_clocks[s.words_received] = s.clock;
      s.words[s.words_received++] = core.m_axis_tdata;
      s.receiving = !core.m_axis_tlast;
    }
    core.aclk = 0;
    core.eval();
    core.aclk = 1;
    core.eval();
    if (sent) {
      if (s.beat_clocks) s.beat_clocks[s.beats_sent] = s.clock;
      s.beats_sent++;
      core.s_axis_tvalid = 0;
    }
    s.clock++;
  }
};

extern "C" {
Machine* create(Streams* streams) {
  auto* machine = new Machine;
  machine->streams = streams;
  machine->core.s_axil_bready = machine->core.s_axil_rready = 1;
  return machine;
}

void destroy(Machine* machine) { delete machine; }

void reset(Machine* machine) {
  machine->core.aresetn = 0;
  machine->tick();
  machine->core.aresetn = 1;
}

void run(Machine* machine, uint64_t clocks) {
  Streams& s = *machine->streams;
  while (clocks-- && (s.beats_sent < s.beat_count || s.receiving)) machine->tick();
}

uint32_t read_register(Machine* machine, uint32_t offset) {
  Vcore& core = machine->core;
  core.s_axil_araddr = offset;
  core.s_axil_arvalid = 1;
  while (!core.s_axil_rvalid) machine->tick();
  uint32_t value = core.s_axil_rdata;
  core.s_axil_arvalid = 0;
  machine->tick();
  return value;
}

void write_register(Machine* machine, uint32_t offset, uint32_t value) {
  Vcore& core = machine->core;
  core.s_axil_awaddr = offset;
  core.s_axil_wdata = value;
  core.s_axil_wstrb = 15;
  core.s_axil_awvalid = core.s_axil_wvalid = 1;
  while (!core.s_axil_bvalid) machine->tick();
  core.s_axil_awvalid = core.s_axil_wvalid = 0;
  machine->tick();
}
}
