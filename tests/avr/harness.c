// The real firmware in simavr, with the same entry point as the firmware's simulated port.
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <string.h>

enum { PORTB = 0x25, PORTC = 0x28, DDRB = 0x24 };
static const int INPUT_PINS[] = {4, 5, 6, 2, 3};  // sensor, confirm, healthy, encoder A and B; all low when on

static avr_t* avr;
static uint8_t pending[1 << 16], *sent, driven;
static uint16_t pending_head, pending_tail;
static int accepting, cycles_a_sample;
static avr_cycle_count_t due;

static avr_irq_t* uart(int name) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), name); }
static void on_byte(avr_irq_t* irq, uint32_t byte, void* _) { *sent++ = byte; }
static void on_flow(avr_irq_t* irq, uint32_t _, void* on) { accepting = on != 0; }

static void drive(uint8_t inputs, uint8_t changed) {
  avr_ioport_external_t external = {.name = 'D', .mask = 0x7C};  // or writing PORTD's pull-ups would override them
  for (int bit = 0; bit < 5; bit++) external.value |= !(inputs >> bit & 1) << INPUT_PINS[bit];
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &external);
  for (int bit = 0; bit < 5; bit++)
    if (changed >> bit & 1) avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), INPUT_PINS[bit]), !(inputs >> bit & 1));
  driven = inputs;
}

void power_up(const char* path, int cycles) {
  elf_firmware_t firmware = {0};
  elf_read_firmware(path, &firmware);
  firmware.frequency = 16000000;
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  uint32_t flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), on_byte, 0);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XON), on_flow, avr);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), on_flow, 0);
  pending_head = pending_tail = accepting = due = 0;
  cycles_a_sample = cycles;
  drive(0, 0xFF);
}

uint8_t* data_memory(void) { return avr->data; }

int run(int samples, const uint8_t* inputs, uint8_t* outputs, const uint8_t* received, int count, uint8_t* buffer, int size) {
  sent = buffer;
  for (int sample = 0; sample < samples; sample++) {
    if (inputs[sample] != driven) drive(inputs[sample], inputs[sample] ^ driven);
    while (accepting && pending_head != pending_tail) avr_raise_irq(uart(UART_IRQ_INPUT), pending[pending_tail++]);
    for (due += cycles_a_sample; avr->cycle < due;) avr_run(avr);
    // While the pins float, the wiring pulls REJECT up and the rest down.
    outputs[sample] = avr->data[DDRB] ? avr->data[PORTB] | avr->data[PORTC] << 5 : 1;
  }
  while (count--) pending[pending_head++] = *received++;
  return sent - buffer;
}
