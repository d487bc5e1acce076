# The PYNQ-Z1 and Z2 share their FPGA and their LED pins, so this builds for both.
set part xc7z020clg400-1
set here [file dirname [file normalize [info script]]]
set project [file join $here ecojet-vivado]

proc ip {name vlnv args} {
  create_bd_cell -type ip -vlnv xilinx.com:ip:$vlnv $name
  set settings {}
  foreach {key value} $args { lappend settings CONFIG.$key $value }
  if {[llength $settings]} { set_property -dict $settings [get_bd_cells $name] }
}

proc bus {from to} { connect_bd_intf_net [get_bd_intf_pins $from] [get_bd_intf_pins $to] }

proc net {from args} {
  foreach to $args { connect_bd_net [get_bd_pins $from] [get_bd_pins $to] }
}

proc fail {reason} {
  puts "ERROR: $reason"
  exit 1
}

create_project -force overlay $project -part $part
add_files -norecurse [list [file join $here $module.v]]
add_files -fileset constrs_1 -norecurse [list [file join $here ecojet.xdc]]
update_compile_order -fileset sources_1
create_bd_design $design

# Loading an overlay changes nothing of the processor but the fabric's clock divisors. These are as it boots.
ip ps processing_system7:5.5 \
  PCW_CRYSTAL_PERIPHERAL_FREQMHZ 50 PCW_APU_PERIPHERAL_FREQMHZ 650 PCW_UIPARAM_DDR_FREQ_MHZ 525 \
  PCW_FPGA0_PERIPHERAL_FREQMHZ $clock_mhz PCW_USE_M_AXI_GP0 1 PCW_USE_S_AXI_HP0 1 PCW_S_AXI_HP0_DATA_WIDTH 64
ip $dma axi_dma:7.1 \
  c_include_sg 0 c_sg_include_stscntrl_strm 0 c_sg_length_width $length_bits \
  c_m_axi_mm2s_data_width 64 c_m_axis_mm2s_tdata_width 64 c_mm2s_burst_size 64 \
  c_m_axi_s2mm_data_width 64 c_s2mm_burst_size 16
ip control axi_interconnect:2.1 NUM_SI 1 NUM_MI 2
ip memory axi_interconnect:2.1 NUM_SI 2 NUM_MI 1
ip resets proc_sys_reset:5.0
create_bd_cell -type module -reference $module $core

bus ps/M_AXI_GP0 control/S00_AXI
bus control/M00_AXI $dma/S_AXI_LITE
bus control/M01_AXI $core/s_axil
bus $dma/M_AXI_MM2S memory/S00_AXI
bus $dma/M_AXI_S2MM memory/S01_AXI
bus memory/M00_AXI ps/S_AXI_HP0
bus $dma/M_AXIS_MM2S $core/s_axis
bus $core/m_axis $dma/S_AXIS_S2MM

net ps/FCLK_CLK0 ps/M_AXI_GP0_ACLK ps/S_AXI_HP0_ACLK resets/slowest_sync_clk $core/aclk \
  $dma/s_axi_lite_aclk $dma/m_axi_mm2s_aclk $dma/m_axi_s2mm_aclk \
  control/ACLK control/S00_ACLK control/M00_ACLK control/M01_ACLK \
  memory/ACLK memory/S00_ACLK memory/S01_ACLK memory/M00_ACLK
net ps/FCLK_RESET0_N resets/ext_reset_in
net resets/interconnect_aresetn control/ARESETN memory/ARESETN
net resets/peripheral_aresetn $core/aresetn $dma/axi_resetn \
  control/S00_ARESETN control/M00_ARESETN control/M01_ARESETN \
  memory/S00_ARESETN memory/S01_ARESETN memory/M00_ARESETN
create_bd_port -dir O -from 3 -to 0 leds
connect_bd_net [get_bd_pins $core/leds] [get_bd_ports leds]

assign_bd_address
validate_bd_design
save_bd_design
make_wrapper -files [get_files $design.bd] -top -import
set_property top ${design}_wrapper [current_fileset]
update_compile_order -fileset sources_1

launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1
set run [file join $project overlay.runs impl_1]
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} { fail "the implementation failed; its logs are in $run" }

# Vivado writes a bitstream whether or not timing is met.
set report [file join $run ${design}_wrapper_timing_summary_routed.rpt]
set channel [open $report]
set summary [read $channel]
close $channel
if {[string first "All user specified timing constraints are met." $summary] < 0} {
  fail "timing is not met at $clock_mhz MHz; build with a lower --mhz or fewer --lanes. See $report"
}

# Vivado before 2020.2 keeps it under .srcs.
set handoffs [glob -nocomplain -directory $project overlay.{gen,srcs}/sources_1/bd/$design/hw_handoff/$design.hwh]
if {![llength $handoffs]} { fail "Vivado wrote no $design.hwh" }
file copy -force [lindex $handoffs 0] [file join $here ecojet.hwh]
file copy -force [file join $run ${design}_wrapper.bit] [file join $here ecojet.bit]
