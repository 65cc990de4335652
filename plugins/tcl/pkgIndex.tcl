package ifneeded agent_runtime 1.0 [list source [file join $dir agent_runtime.tcl]]
