# LD0 blinks with the clock. LD1: a model is loaded. LD2: busy. LD3: the last packet was refused.
set_property -dict {PACKAGE_PIN R14 IOSTANDARD LVCMOS33} [get_ports {leds[0]}]
set_property -dict {PACKAGE_PIN P14 IOSTANDARD LVCMOS33} [get_ports {leds[1]}]
set_property -dict {PACKAGE_PIN N16 IOSTANDARD LVCMOS33} [get_ports {leds[2]}]
set_property -dict {PACKAGE_PIN M14 IOSTANDARD LVCMOS33} [get_ports {leds[3]}]
# The processor's block declares the one clock. Nothing waits on an LED.
set_false_path -to [get_ports {leds[*]}]
