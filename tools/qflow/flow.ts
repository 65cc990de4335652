import { tcl } from '../shared/tcl.js';

/** Where Debian's packages put them. */
export const SCRIPTS = '/usr/lib/qflow/scripts';
export const PLACER_SETTINGS = '/usr/share/qflow/tech/osu018/osu018.par';

export const LAYOUT = 'layout.def';
export const NETLIST = 'routed.v';
export const PARASITICS = 'routed.spef';

export interface Flow {
  top: string;
  netlist: string;
  liberty: readonly string[];
  lef: readonly string[];
  density: number;
  layers: number;
  seed: number;
}

// qflow's scripts cannot quote, so everything gets a plain name in a folder of its own.
const PREPARE = tcl`
proc say {args} { puts "nx-eda [join $args]"; flush stdout }
proc refuse {reason} { say refused $reason; exit 1 }
proc run {args} { exec {*}$args < /dev/null >@ stdout 2>@ stdout }
proc script {name args} { run tclsh ${SCRIPTS}/$name.tcl {*}$args }
proc load_text {path} { set file [open $path]; try { read $file } finally { close $file } }
proc save {path lines} { set file [open $path w]; puts $file [join $lines \n]; close $file }

file mkdir nx-eda-qflow
save nx-eda-qflow/netlist.v [list [load_text $netlist]]
set reads {}
foreach path $liberty {
  set name [llength $reads].lib
  file copy [file normalize $path] nx-eda-qflow/$name
  lappend reads "read_liberty -lib $name"
}
set lef_text [join [lmap path $lef { load_text $path }] \n]
cd nx-eda-qflow

# qflow wants one LEF file. Note each cell's size and outputs, and which cells are blocks.
set lef_lines [lsearch -all -inline -not -regexp [split $lef_text \n] {^\s*END\s+LIBRARY}]
foreach line $lef_lines {
  regexp {^\s*MACRO\s+(\S+)} $line -> macro
  regexp {^\s*PIN\s+(\S+)} $line -> pin
  if {![info exists macro]} continue
  if {[regexp {^\s*CLASS\s+BLOCK} $line]} { set is_block($macro) 1 }
  if {[regexp {^\s*DIRECTION\s+OUTPUT} $line]} { set drives($macro/$pin) 1 }
  if {[regexp {^\s*SIZE\s+(\S+)\s+BY\s+([^\s;]+)} $line -> width height]} { set size($macro) [list $width $height] }
}
save cells.lef [concat $lef_lines {"END LIBRARY"}]

# A layout has one name for a net, so a port that repeats another port or a constant gets a buffer.
save flatten.ys [concat $reads [list "read_verilog netlist.v" "hierarchy -check -top $top" proc flatten \
  splitnets "opt_clean -purge" "setundef -zero" "insbuf -buf BUFX2 A Y" "rename -hide w:* c:*" "rename -enumerate -pattern n%" \
  "write_rtlil flat.il" "write_blif -gates -cname -impltf -true + vdd -false + gnd design.blif"]]
run yosys -q -s flatten.ys

# qflow numbers the instances of each cell. The routed netlist takes those names, so that it matches the layout.
set unmapped "the netlist has logic that is not mapped to cells"
set renames {}
set blocks {}
set rows {}
set area 0
foreach line [split [load_text design.blif] \n] {
  set words [lassign [split $line] keyword]
  switch -- $keyword {
    .inputs - .outputs {
      foreach port $words {
        if {![regexp {^\w+(\[\d+\])?$} $port] || $port in {vdd gnd}} { refuse "qflow cannot lay out a port named $port" }
        dict set terminals $port PIN/$port [expr {$keyword eq ".inputs" ? "I" : "O"}]
      }
    }
    .gate {
      set connections [lassign $words cell]
      if {[string index $cell 0] eq {$}} { refuse $unmapped }
      if {![info exists size($cell)]} { refuse "no LEF file of the views has the cell $cell" }
      set instance $cell\_[incr count($cell)]
      foreach connection $connections {
        lassign [split $connection =] pin net
        dict set terminals $net $instance/$pin [expr {[info exists drives($cell/$pin)] ? "O" : "I"}]
      }
      if {[info exists is_block($cell)]} { lappend blocks $instance $cell; continue }
      set area [expr {$area + [tcl::mathop::* {*}$size($cell)]}]
    }
    .cname { lappend renames "rename $words $instance" }
    .names - .latch { refuse $unmapped }
  }
  lappend rows $line
}
# graywolf can loop for ever on a netlist that cannot fill two rows.
if {[llength [lsearch -all $rows {.gate *}]] < 8} { refuse "qflow needs a netlist of 8 standard cells or more" }
save design.blif $rows
save rename.ys [concat [list "read_rtlil flat.il" "cd $top"] $renames {cd "write_verilog -noattr -simple-lhs routed.v"}]
run yosys -q -s rename.ys
`;

const PLACE = tcl`
save layers.cfg {"read_lef cells.lef"}
run qrouter -i design.info -c layers.cfg
script blif2cel --blif design.blif --lef cells.lef --cel design.cel
if {$density < 1} {
  script decongest design cells.lef FILL $density
  file rename -force design.acel design.cel
}
set settings [list [regsub -line {^\*random.seed.*} [load_text ${PLACER_SETTINGS}] "*random.seed : $seed"]]
# A small design would get one row, on which arrangepins fails.
if {$area / $density < 1000} { lappend settings "GENR*numrows : 2" }
save design.par $settings
run graywolf -n design
script place2def design FILL $layers
script addspacers -stripe 2.0 50.0 PG design cells.lef FILL
file rename -force design_filled.def design.def
script arrangepins design
set layout [load_text design_mod.def]
`;

// graywolf lets blocks overlap its rows, so it sees none: they stand in a column to the right, and the die grows.
// Lengths are in hundredths of a micron. Tracks are 80 apart in x and 100 in y, and cells lie half a track off them.
const ADD_BLOCKS = tcl`
proc on_grid {microns pitch} { expr {int(ceil($microns * 100.0 / $pitch)) * $pitch} }
regexp {\nDIEAREA \( (\S+) (\S+) \) \( (\S+) (\S+) \)} $layout -> left bottom right upper
set gap 800
set wider 0
set y $gap
set placed {}
foreach {instance cell} $blocks {
  lassign $size($cell) width height
  lappend placed "- $instance $cell + PLACED ( [expr {$right + $gap + 40}] [expr {$y + 50}] ) N ;"
  set wider [expr {max($wider, [on_grid $width 160] + 2 * $gap)}]
  incr y [expr {[on_grid $height 100] + $gap}]
}
# A port that only blocks use goes below them.
dict for {net ends} $terminals {
  set users [lmap end [dict keys $ends] { expr {[dict exists $blocks [file dirname $end]] ? "block" : $end} }]
  if {[llength $users] < 2 || [lsort -unique $users] ne [list PIN/$net block]} continue
  set below($net) [expr {$right + $gap + 160 * [array size below]}]
  set wider [expr {max($wider, $below($net) - $right + $gap)}]
}
set taller [expr {[llength $blocks] ? max(0, $y - $upper) : 0}]

set lines {}
foreach line [split $layout \n] {
  set words [regexp -all -inline {\S+} $line]
  switch -glob -- $line {
    {DESIGN *} { set line "DESIGN $top ;" }
    {DIEAREA *} { set line "DIEAREA ( $left $bottom ) ( [expr {$right + $wider}] [expr {$upper + $taller}] ) ;" }
    {TRACKS *} {
      set growth [expr {[lindex $words 1] eq "X" ? $wider : $taller}]
      set line [join [lset words 4 [expr {[lindex $words 4] + $growth / [lindex $words 6]}]]]
    }
    {COMPONENTS *} { set line [join [list "COMPONENTS [expr {[lindex $words 1] + [llength $placed]}] ;" {*}$placed] \n] }
    {- * + NET *} { set port [lindex $words 1] }
    {  + LAYER *} { if {[info exists below($port)]} { set line "  + LAYER metal2 ( -15 -15 ) ( 15 15 )" } }
    {  + PLACED *} {
      lassign [lrange $words 3 4] x y
      if {$x > $right - 200} { incr x $wider } elseif {$y > $upper - 200} { incr y $taller }
      if {[info exists below($port)]} { lassign [list $below($port) [expr {$bottom + 100}]] x y }
      set line "  + PLACED ( $x $y ) N ;"
    }
  }
  lappend lines $line
}

# The nets come straight from the netlist, so no step above can have dropped a connection.
set nets [list "NETS [dict size $terminals] ;"]
dict for {net ends} $terminals {
  lappend nets "- $net" {*}[lmap end [dict keys $ends] { string cat "  ( " [string map {/ " "} $end] " )" }] ";"
}
save design.def [lreplace $lines [lsearch $lines {NETS *}] [lsearch $lines {END NETS}]-1 {*}$nets]
`;

const ROUTE = tcl`
save route.cfg [list "verbose 1" "read_lef cells.lef" "layers $layers" "via stack 1" "vdd vdd" "gnd gnd" \
  [load_text design.obsx] "read_def design.def" "qrouter::standard_route routed.def false" quit]
run qrouter -nog -s route.cfg
`;

// qflow's own SPEF has other names than its netlist, and a date. A line of qrouter's file is a net, its first
// terminal, and a tree of ( ohms picofarads terminals branches ).
const EXTRACT = tcl`
proc node {end} { expr {[string match PIN/* $end] ? [string range $end 4 end] : [string map {/ :} $end]} }
set spef [list {*SPEF "IEEE 1481-1998"} "*DESIGN \"$top\"" {*DATE ""} {*VENDOR "nx-eda"} {*PROGRAM "qrouter"} \
  {*VERSION ""} {*DESIGN_FLOW "PIN_CAP NONE"} {*DIVIDER /} {*DELIMITER :} {*BUS_DELIMITER [ ]} {*T_UNIT 1 NS} \
  {*C_UNIT 1 PF} {*R_UNIT 1 OHM} {*L_UNIT 1 HENRY}]
set failed [expr {[file exists fail.out] ? [regexp -all -inline {\S+} [load_text fail.out]] : ""}]
foreach line [split [load_text routed.rc] \n] {
  set tree [lassign [regexp -all -inline {\S+} $line] net drivers root sinks]
  if {$net in {vdd gnd} || $net in $failed || ![dict exists $terminals $net]} continue
  # qrouter writes ERROR for a terminal that its wire meets off the grid.
  set unnamed [lmap end [dict keys [dict get $terminals $net]] { if {$end in [list $root {*}$tree]} continue; set end }]
  set tree [lmap word $tree { if {$word eq "ERROR"} { set unnamed [lassign $unnamed word] }; set word }]
  set path [list [node $root]]
  set reached [list $root]
  set capacitors {}
  set resistors {}
  set total 0
  for {set at 0} {$at < [llength $tree]} {incr at} {
    set word [lindex $tree $at]
    if {$word eq "("} {
      set number [expr {[llength $capacitors] + 1}]
      lappend resistors "[lindex $path end] $net:$number [lindex $tree [incr at]]"
      lappend capacitors "$number $net:$number [lindex $tree [incr at]]"
      set total [expr {$total + [lindex $tree $at]}]
      lappend path $net:$number
    } elseif {$word eq ")"} {
      set path [lrange $path 0 end-1]
    } elseif {[dict exists $terminals $net $word] && $word ni $reached} {
      lappend reached $word
      lappend resistors "[lindex $path end] [node $word] 0"
    }
  }
  if {[llength $reached] < max(2, [dict size [dict get $terminals $net]])} continue
  set wired($net) 1
  lappend spef "" "*D_NET $net [format %.6g $total]" *CONN
  dict for {end direction} [dict get $terminals $net] {
    lappend spef "[expr {[string match PIN/* $end] ? "*P" : "*I"}] [node $end] $direction"
  }
  set number 0
  lappend spef *CAP {*}$capacitors *RES {*}[lmap resistor $resistors { string cat [incr number] " " $resistor }] *END
}
save ../${PARASITICS} $spef
dict for {net ends} $terminals {
  if {$net ni {vdd gnd} && [dict size $ends] > 1 && ![info exists wired($net)]} { say open $net }
}
file rename routed.def ../${LAYOUT}
file rename routed.v ../${NETLIST}
say done
`;

/** A Tcl script that takes a mapped netlist through qflow's placement and routing steps. */
export function flowScript(flow: Flow): string {
  const settings = Object.entries(flow).map(([name, value]) => tcl`set ${name} ${value}`);
  return [...settings, PREPARE, PLACE, ADD_BLOCKS, ROUTE, EXTRACT].join('\n');
}
