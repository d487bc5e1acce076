// The port to an Arduino Uno or Nano. docs/controller.md has the pins.
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/wdt.h>

#include "controller.h"

#define ENCODER_A _BV(PD2)
#define ENCODER_B _BV(PD3)
#define FIRST_INPUT PD4
#define OUTPUTS_ON_B 0x1F
#define QUEUE_BYTES 128

typedef struct {
  volatile uint8_t bytes[QUEUE_BYTES], head, tail;
} Queue;

static Queue to_station, from_station;
static volatile uint8_t rises, steps, ticks_due;
static volatile bool ticked, held;

static inline uint8_t room_in(const Queue* queue) { return QUEUE_BYTES - (uint8_t)(queue->head - queue->tail); }

static inline void put(Queue* queue, uint8_t byte) {
  queue->bytes[queue->head % QUEUE_BYTES] = byte;
  queue->head++;
}

static inline uint8_t get(Queue* queue) {
  uint8_t byte = queue->bytes[queue->tail % QUEUE_BYTES];
  queue->tail++;
  return byte;
}

uint8_t port_room(void) { return room_in(&to_station); }

void port_send(uint8_t byte) {
  put(&to_station, byte);
  UCSR0B |= _BV(UDRIE0);
}

// Entered and left with interrupts off. They are on in between, so the serial port and the encoder are still served.
static void run_due_ticks(void) {
  static uint8_t rises_before, steps_before;
  for (held = true; ticks_due; ticks_due--) {
    uint8_t inputs = ~PIND >> FIRST_INPUT, new_rises = rises - rises_before, new_steps = steps - steps_before;
    sei();
    rises_before += new_rises;
    steps_before += new_steps;
    uint8_t outputs = tracker_tick(inputs, new_rises, new_steps);
    PORTB = outputs & OUTPUTS_ON_B;
    PORTC = outputs / OUTPUT_FIRST_SORT_GATE;
    ticked = true;
    cli();
  }
  held = false;
}

// A tick that falls due meanwhile is late, never lost.
void port_hold_ticks(void) {
  held = true;
  __asm__ volatile("" ::: "memory");
}

void port_release_ticks(void) {
  cli();
  if (ticks_due) run_due_ticks();
  held = false;
  sei();
}

ISR(USART_RX_vect) {
  uint8_t byte = UDR0;
  if (room_in(&from_station)) put(&from_station, byte);
}

ISR(USART_UDRE_vect) {
  if (to_station.head != to_station.tail) UDR0 = get(&to_station);
  else UCSR0B &= ~_BV(UDRIE0);
}

ISR(INT0_vect) {
  uint8_t pins = PIND;
  bool a = pins & ENCODER_A, b = pins & ENCODER_B;
  rises += a;
  steps += a != b ? 1 : -1;
}

ISR(TIMER1_COMPA_vect) {
  ticks_due++;
  if (!held) run_due_ticks();
}

int main(void) {
  MCUSR = 0;
  wdt_enable(WDTO_60MS);
  PORTB = OUTPUT_REJECT;
  DDRB = OUTPUTS_ON_B;
  DDRC = _BV(SORT_GATES) - 1;
  PORTD = 0x7C;  // pull-ups on D2 to D6: an open input is no part, and a fault

  UCSR0A = _BV(U2X0);
  UBRR0 = F_CPU / 8 / BAUD - 1;
  UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
  EICRA = _BV(ISC00);
  EIMSK = _BV(INT0);
  OCR1A = F_CPU / 1000000 * TICK_US - 1;
  TCCR1B = _BV(WGM12) | _BV(CS10);
  TIMSK1 = _BV(OCIE1A);
  sei();

  for (;;) {
    while (from_station.head != from_station.tail) link_receive(get(&from_station));
    link_poll();
    if (ticked) wdt_reset();  // so it takes both this loop and the tick to keep the watchdog quiet
    ticked = false;
  }
}
