import type { Sought } from './upf-design.js';

/** What a UPF file creates and later refers to. */
export type Created = 'supply net' | 'supply port' | 'supply set' | 'power domain' | 'power switch' | 'logic signal';

/** `plain` names nothing that could be missing. */
export type Reference = Sought | Exclude<Created, 'logic signal'> | 'supply' | 'model' | 'plain';

/** What each item of a list names, or with an array what the items name in turn. */
export type Shape = Reference | readonly Reference[];

export interface CommandShape {
  /** What the argument without an option creates. */
  creates?: Created;
  /** What it names otherwise. */
  subject?: Shape;
  /** Where they differ from `OPTIONS`. Undefined means that an option is not interpreted. */
  options?: Record<string, Shape | undefined>;
}

function each<Value>(names: string, value: Value): Array<[string, Value]> {
  return names.split(/\s+/).map((name) => [name, value]);
}

/** Options that take no value, or only TRUE or FALSE. */
export const FLAGS = new Set(
  `update reuse include_scope atomic no_isolation force_isolation no_shift force_shift no_retention diff_supply_only
   use_equivalence use_functional_equivalence use_retention_as_primary transitive hide_globals complete legal illegal
   is_analog is_isolated feedthrough unconnected is_soft_macro is_hard_macro`.split(/\s+/),
);

export const OPTIONS = new Map<string, Shape>([
  ...each<Shape>('elements exclude_elements', 'element'),
  ...each<Shape>('scope', 'instance'),
  ...each<Shape>('domain', 'power domain'),
  ...each<Shape>('models model', 'model'),
  ...each<Shape>('ports exclude_ports', 'port'),
  ...each<Shape>('isolation_signal', 'signal'),
  ...each<Shape>('save_signal restore_signal', ['signal']),
  ...each<Shape>('control_port ack_port', ['plain', 'signal']),
  ...each<Shape>('input_supply_port output_supply_port function', ['plain', 'supply net']),
  ...each<Shape>(
    `primary_power_net primary_ground_net isolation_power_net isolation_ground_net retention_power_net
     retention_ground_net power ground reference_gnd`,
    'supply net',
  ),
  ...each<Shape>(
    `supplies supply_set primary_supply_set available_supplies isolation_supply isolation_supply_set retention_supply
     retention_supply_set input_supply input_supply_set output_supply output_supply_set internal_supply
     internal_supply_set driver_supply receiver_supply repeater_supply repeater_supply_set related_power_port
     related_ground_port related_bias_ports`,
    'supply',
  ),
  ...each<Shape>(
    `direction resolve state pst clamp_value applies_to applies_to_boundary isolation_sense location rule threshold
     name_prefix name_suffix on_state off_state on_partial_state error_state ack_delay attribute strategy version voltage
     pg_type vct switch_type`,
    'plain',
  ),
]);

const supplyPorts = { ports: 'supply port', pins: 'supply port' } as const;

export const COMMANDS = new Map<string, CommandShape>([
  ['create_power_domain', { creates: 'power domain', options: { elements: 'instance', supply: ['plain', 'supply'] } }],
  ['create_supply_port', { creates: 'supply port' }],
  ['create_supply_net', { creates: 'supply net' }],
  ['create_supply_set', { creates: 'supply set' }],
  ['create_power_switch', { creates: 'power switch' }],
  ...each<CommandShape>('create_logic_port create_logic_net', { creates: 'logic signal' }),
  ['connect_supply_net', { subject: 'supply net', options: supplyPorts }],
  ['connect_logic_net', { subject: 'signal', options: { ports: 'signal' } }],
  ['set_domain_supply_net', { subject: 'power domain' }],
  ['set_related_supply_net', { subject: 'supply net', options: { object_list: 'signal' } }],
  ['associate_supply_set', { subject: 'supply', options: { handle: 'supply' } }],
  ['map_power_switch', { subject: 'power switch' }],
  ...each<CommandShape>('add_port_state add_supply_state', { subject: 'supply' }),
  ['add_power_state', { options: { state: undefined } }],
  ['load_upf', {}],
  ...each<CommandShape>(
    `upf_version create_pst add_pst_state set_isolation set_isolation_control set_level_shifter set_repeater
     set_retention set_retention_control set_retention_elements set_port_attributes set_design_attributes
     set_domain_voltage use_interface_cell map_isolation_cell map_level_shifter_cell map_retention_cell`,
    {},
  ),
]);
