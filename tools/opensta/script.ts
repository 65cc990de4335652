import { tcl } from '../shared/tcl.js';

export interface Analysis {
  liberty: readonly string[];
  netlist: string;
  top: string;
  sdc: string;
  /** The user wrote the constraints, so they may leave endpoints out. */
  ownConstraints: boolean;
  spef?: string;
  driver?: string;
  /** In fF. */
  load?: number;
  activity?: number;
}

export const TIMING_REPORT = 'timing.rpt';
export const POWER_REPORT = 'power.rpt';

// Results are lines that begin with `nx-eda`. OpenSTA's commands that end in _cmd use seconds, whatever the library.
const PROCEDURES = tcl`
proc say {args} { puts "nx-eda [join $args]" }
proc refuse {reason} { say refused $reason; exit }
proc items {iterator} {
  set found {}
  while {[$iterator has_next]} { lappend found [$iterator next] }
  $iterator finish
  return $found
}
proc connected {pin role} {
  lmap other [items [$pin connected_pin_iterator]] { if {[$other $role]} { set other } else continue }
}
# read_liberty and read_spef cannot open a file whose name needs quoting.
proc plain {path} {
  if {[list $path] eq $path} { return $path }
  set link nx-eda-[incr ::links][file extension $path]
  file link -symbolic $link [file normalize $path]
  return $link
}
# Tcl would take a byte order mark for part of the first command.
proc unmarked {path} {
  set source [open $path rb]
  if {[read $source 3] ne "\xef\xbb\xbf"} { return $path }
  set copy [open nx-eda-[file tail $path] wb]
  fcopy $source $copy
  close $copy
  return nx-eda-[file tail $path]
}
proc say_time {name seconds} {
  if {abs($seconds) < 1} { say $name [format %.6f [expr {$seconds * 1e9}]] }
}

# A module with ports and no body links, and cuts every path through it.
proc check_modules {parent} {
  foreach instance [items [$parent child_iterator]] {
    if {[$instance liberty_cell] ne "NULL"} continue
    set hollow [expr {![llength [items [$instance child_iterator]]]}]
    foreach pin [items [$instance pin_iterator]] {
      if {$hollow && [get_property $pin direction] eq "output" && ![llength [connected $pin is_driver]]} {
        refuse "[get_name [$instance cell]] is an empty module, and no Liberty file of the views has that cell"
      }
    }
    check_modules $instance
  }
}

# A net that the SPEF file leaves out is timed as if it had no wire.
proc check_parasitics {} {
  foreach instance [items [sta::leaf_instance_iterator]] {
    foreach pin [items [$instance pin_iterator]] {
      if {![$pin is_driver] || [$pin net] eq "NULL" || ![llength [connected $pin is_load]]} continue
      if {![llength [sta::find_pi_elmore $pin rise max]]} {
        refuse "the SPEF file does not match the netlist: it has no wire for net [get_full_name [$pin net]]"
      }
    }
  }
}

# Period less slack is wrong for a half-cycle or multicycle path, so search for the period at which slack is 0.
proc shortest_period {clock} {
  set declared [$clock period]
  set waveform [$clock waveform]
  set period $declared
  set slack [sta::worst_slack_cmd max]
  set slope 1.0
  for {set round 0} {$round < 20} {incr round} {
    if {abs($slack) < 1e-6 * $period} { return $period }
    set next [expr {max($period - $slack / $slope, $period / 100)}]
    create_clock -name [get_name $clock] -period [sta::time_sta_ui $next] \
      -waveform [lmap edge $waveform { sta::time_sta_ui [expr {$edge * $next / $declared}] }] [$clock sources]
    set next_slack [sta::worst_slack_cmd max]
    set slope [expr {($next_slack - $slack) / ($next - $period)}]
    if {$slope < 1e-3} return
    set period $next
    set slack $next_slack
  }
}

# set_units only warns, and would leave the numbers of an SDC file in the library's units.
proc set_units {args} {
  foreach {kind unit} $args { set_cmd_units $kind [regsub {^1(\.0*)?([A-Za-z])} $unit {\2}] }
}
`;

const MEASUREMENTS = tcl`
if {![llength [all_clocks]]} { refuse "the constraints define no clock" }
if {![check_setup -verbose -no_clock]} { refuse "some registers have no clock: the constraints must define every clock" }
if {abs([sta::worst_slack_cmd max]) >= 1} { refuse "the constraints cover no path" }
check_setup -verbose -loops
say_time slack [sta::worst_slack_cmd max]
say_time tns [sta::total_negative_slack_cmd max]
say_time hold_slack [sta::worst_slack_cmd min]
say power [format %.6e [lindex [sta::design_power [sta::cmd_corner]] 3]]
report_checks -path_delay min_max -fields {capacitance slew} -digits 4 > ${TIMING_REPORT}
report_power -digits 4 > ${POWER_REPORT}
`;

// A latch that borrows time has a slack of 0 over a range of periods.
const FREQUENCY = tcl`
if {[llength [all_clocks]] == 1 && ![llength [all_registers -level_sensitive]]} {
  set shortest [shortest_period [lindex [all_clocks] 0]]
  if {$shortest ne ""} { say fmax [format %.5g [expr {1e-6 / $shortest}]] }
}
`;

/** OpenSTA exits 0 whatever happens, so the script stops at the first error and ends with a line that says so. */
export function timingScript(analysis: Analysis): string {
  const { liberty, netlist, top, sdc, spef, driver, load, activity } = analysis;
  return [
    'set sta_continue_on_error 0',
    'set link_make_black_boxes 0',
    PROCEDURES,
    'say version [sta::version]',
    ...liberty.map((path) => tcl`read_liberty [plain ${path}]`),
    tcl`read_verilog ${netlist}`,
    tcl`if {![link_design ${top}]} { refuse "the netlist does not link" }`,
    'check_modules [sta::top_instance]',
    driver && tcl`if {[llength [all_inputs]]} { set_driving_cell -lib_cell ${driver} [all_inputs] }`,
    load && tcl`if {[llength [all_outputs]]} { set_load [sta::capacitance_sta_ui ${load}e-15] [all_outputs] }`,
    activity !== undefined && tcl`set_power_activity -input -activity ${activity}`,
    tcl`if {[read_sdc [unmarked ${sdc}]] == 1} { refuse "the constraints have an error" }`,
    spef && tcl`if {![read_spef -reduce_to pi_elmore [plain ${spef}]]} { refuse "the SPEF file cannot be read" }`,
    spef && 'check_parasitics',
    MEASUREMENTS,
    analysis.ownConstraints && 'check_setup -verbose -unconstrained_endpoints',
    FREQUENCY,
    'say done\n',
  ]
    .filter(Boolean)
    .join('\n');
}
