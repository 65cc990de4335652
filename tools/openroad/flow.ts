import { z } from 'zod';
import { listOf, pathOption, positiveQuantity, type PathOption } from '../options.js';
import { libertyFiles, portConditions } from '../shared/netlist.js';
import { oneFile } from '../shared/paths.js';
import { tcl } from '../shared/tcl.js';
import { StageFailure, type Context } from '../tool.js';

export const DONE = 'nx-eda done';
export const PRODUCTS = {
  netlist: 'layout.v',
  def: 'layout.def',
  spef: 'layout.spef',
  timing: 'timing.rpt',
  drc: 'drc.rpt',
};

const name = z.string().regex(/^\w[\w./*]*$/, 'expected a name from the LEF or Liberty files');
const share = z.number().gt(0).lt(1, 'expected a share below 1, such as 0.4');

export const flowOptions = {
  until: z.enum(['place', 'route']).default('route'),
  site: name,
  utilization: share,
  density: share.optional(),
  margin: positiveQuantity('um').default(2),
  pins: z.strictObject({ horizontal: name, vertical: name }),
  layers: z.strictObject({ lowest: name, highest: name }).optional(),
  clock_buffers: listOf(name).optional(),
  // Without it wires have no delay, and slack is too good.
  rc: pathOption,
  tracks: pathOption.optional(),
  tapcells: pathOption.optional(),
  power_grid: pathOption.optional(),
  extraction: pathOption.optional(),
};

type Flow = z.infer<z.ZodObject<typeof flowOptions>> & { netlist: string; top: string; sdc: string };
type Lines = Array<string | undefined | false>;

function load({ netlist, top, sdc }: Flow, context: Context): Lines {
  const { views, files } = context;
  const lef = views.flatMap((set) => set.lef).map((path) => files.unzipped(path));
  if (lef.length === 0)
    throw new StageFailure('invalid-request', 'no LEF file: name a view set that has one in `views`');
  const dontUse = views.flatMap((set) => set.dontUse);
  const { driver, load: outputLoad } = portConditions(views);
  return [
    ...lef.map((path) => tcl`read_lef ${path}`),
    ...libertyFiles(context).map((path) => tcl`read_liberty ${path}`),
    tcl`read_verilog ${netlist}`,
    tcl`link_design ${top}`,
    driver && tcl`set_driving_cell -lib_cell ${driver} [all_inputs]`,
    outputLoad !== undefined && tcl`set_load [sta::capacitance_sta_ui ${outputLoad}e-15] [all_outputs]`,
    tcl`read_sdc ${sdc}`,
    'if {![llength [all_clocks]]} { error "the constraints define no clock" }',
    'if {![check_setup -verbose -no_clock]} { error "the constraints leave some registers without a clock" }',
    ...dontUse.map((pattern) => tcl`foreach cell [get_lib_cells -quiet ${pattern}] { set_dont_use $cell }`),
  ];
}

function place(flow: Flow, { files }: Context): Lines {
  const source = (file: PathOption, option: string): string => tcl`source ${oneFile(files, file, option)}`;
  const { utilization, density = (1 + utilization) / 2, pins, layers } = flow;
  return [
    tcl`initialize_floorplan -site ${flow.site} -utilization [expr {100 * ${utilization}}] -core_space ${flow.margin}`,
    flow.tracks ? source(flow.tracks, 'tracks') : 'make_tracks',
    source(flow.rc, 'rc'),
    layers && tcl`set_routing_layers -signal ${`${layers.lowest}-${layers.highest}`}`,
    'foreach instance [[ord::get_db_block] getInsts] { if {[$instance isBlock]} { rtl_macro_placer; break } }',
    flow.tapcells && source(flow.tapcells, 'tapcells'),
    flow.power_grid && `${source(flow.power_grid, 'power_grid')}\npdngen`,
    tcl`global_placement -density ${density} -skip_io`,
    tcl`place_pins -hor_layers ${pins.horizontal} -ver_layers ${pins.vertical}`,
    tcl`global_placement -density ${density}`,
    'estimate_parasitics -placement',
    'repair_design',
    'detailed_placement',
    'estimate_parasitics -placement',
  ];
}

function route({ clock_buffers: buffers, extraction }: Flow, { files }: Context): Lines {
  return [
    buffers ? tcl`clock_tree_synthesis -buf_list ${buffers}` : 'clock_tree_synthesis',
    'set_propagated_clock [all_clocks]',
    'detailed_placement',
    'estimate_parasitics -placement',
    'repair_timing',
    'detailed_placement',
    'global_route',
    'repair_antennas',
    `detailed_route -output_drc ${PRODUCTS.drc}`,
    'if {![design_is_routed]} { error "some nets are not routed" }',
    'check_antennas',
    ...(extraction
      ? [
          'define_process_corner -ext_model_index 0 X',
          tcl`extract_parasitics -ext_model_file ${oneFile(files, extraction, 'extraction')}`,
          `write_spef ${PRODUCTS.spef}`,
          `read_spef ${PRODUCTS.spef}`,
        ]
      : ['estimate_parasitics -global_routing']),
  ];
}

const FINISH = [
  'check_placement',
  'set_cmd_units -time ns',
  'report_units_metric',
  'report_worst_slack_metric -setup',
  'report_worst_slack_metric -hold',
  'report_tns_metric -setup',
  'report_erc_metrics',
  'report_power_metric',
  'report_design_area_metrics',
  `report_checks -path_delay min_max -digits 4 > ${PRODUCTS.timing}`,
  `write_verilog ${PRODUCTS.netlist}`,
  `write_def ${PRODUCTS.def}`,
];

/** The whole flow is one Tcl command, so its first error ends it. Declares the files that it reads. */
export function flowScript(flow: Flow, context: Context): string {
  const lines = [
    ...load(flow, context),
    ...place(flow, context),
    ...(flow.until === 'route' ? route(flow, context) : []),
    ...FINISH,
  ];
  return `set sta_continue_on_error 0
if {[catch {
${lines.filter(Boolean).join('\n')}
} message]} {
  puts "Error: $message"
  exit 1
}
puts "${DONE}"
`;
}
