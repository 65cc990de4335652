# A client of `nx-eda mcp`. Replies are dicts. A refusal is an error with the code {NX_EDA CODE ACCEPTED}.

package require Tcl 8.6-
package require json
package require json::write

namespace eval agent_runtime {
    namespace export start submit wait status select commit rebase call disconnect
    namespace ensemble create

    variable server [list node [file normalize [file join [file dirname [info script]] .. eda cli nx-eda.js]] mcp]
    variable channel {}
    variable last 0
    variable longest_wait 50
}

proc agent_runtime::start {args} {
    set given [Options $args {-study} {
        -goal -minimize -maximize -stages -parameters -files -baseline -budget_steps -budget_time
    }]
    if {[dict exists $given -budget_time] && [string is double -strict [dict get $given -budget_time]]} {
        dict append given -budget_time s
    }
    set fields [Fields $given {
        study -study Text goal -goal Text minimize -minimize Texts maximize -maximize Texts baseline -baseline Map
    }]
    foreach {name table} {
        capabilities {stages -stages Texts parameters -parameters Texts files -files Texts}
        budget {attempts -budget_steps Whole wall -budget_time Text}
    } {
        set inner [Fields $given $table]
        if {[llength $inner]} {lappend fields $name [Object $inner]}
    }
    dict get [call create [Object $fields]] experiment
}

proc agent_runtime::submit {args} {
    set given [Options $args {-exp} {-parameters -files -patch -stage -fidelity -key}]
    if {[dict exists $given -files] && [dict exists $given -patch]} {error "give -files or -patch, not both"}
    set proposal [Object [Fields $given {
        parameters -parameters Map patch -files Map patch -patch Text stage -stage Text fidelity -fidelity Text
    }]]
    Candidate [Call submit $given {idempotency_key -key Text} proposals [json::write array $proposal]]
}

# Without -timeout, in seconds, it returns only once they are done.
proc agent_runtime::wait {args} {
    variable longest_wait
    set given [Options $args {-exp} {-candidate -timeout}]
    set left [expr {[dict exists $given -timeout] ? [dict get $given -timeout] : Inf}]
    while true {
        set progress [Call wait $given {candidates -candidate Texts} timeout_s [expr {min($left, $longest_wait)}]]
        set left [expr {$left - $longest_wait}]
        if {[dict get $progress done] || $left <= 0} {return $progress}
    }
}

proc agent_runtime::status {args} {
    wait {*}[Options $args {-exp} {-candidate}] -timeout 0
}

proc agent_runtime::select {args} {
    Call select [Options $args {-exp} {-candidate}] {candidate -candidate Text}
}

proc agent_runtime::commit {args} {
    Call commit [Options $args {-exp} {-candidate -head -message}] {
        candidate -candidate Text expected_head -head Text message -message Text
    }
}

proc agent_runtime::rebase {args} {
    Candidate [Call resubmit [Options $args {-exp -candidate} {}] {candidates -candidate Texts} rebase true]
}

# Calls any tool. Its arguments are a JSON object.
proc agent_runtime::call {tool {arguments {{}}}} {
    set result [Request tools/call [Object [list name [Text $tool] arguments $arguments]]]
    if {![dict exists $result structuredContent]} {error [dict get [lindex [dict get $result content] 0] text]}
    if {[dict exists $result isError]} {Refuse [dict get $result structuredContent refused]}
    dict get $result structuredContent
}

# Ends the server. Submitted work goes on, and the next command starts a server in the folder that is then current.
proc agent_runtime::disconnect {} {
    variable channel
    if {$channel ne {}} {catch {close $channel}}
    set channel {}
}

proc agent_runtime::Call {tool given table args} {
    # Replies are small for a model's sake. A script wants them whole.
    call $tool [Object [concat [Fields $given [list experiment -exp Text {*}$table]] $args max_bytes 1000000]]
}

proc agent_runtime::Candidate {submission} {
    if {[dict exists $submission refusals]} {Refuse [lindex [dict get $submission refusals] 0]}
    lindex [dict get $submission ids] 0
}

proc agent_runtime::Refuse {refusal} {
    dict with refusal {throw [list NX_EDA $code $accepted] "[regsub {[^.?]$} $message {&.}] Accepted: $accepted"}
}

proc agent_runtime::Options {given required optional} {
    if {[llength $given] % 2} {error "[lindex $given end] needs a value"}
    foreach name [dict keys $given] {
        tcl::prefix match -exact -message option [concat $required $optional] $name
    }
    foreach name $required {
        if {![dict exists $given $name]} {error "$name is missing"}
    }
    return $given
}

# `table` has a JSON name, an option and an encoder for each field.
proc agent_runtime::Fields {given table} {
    set fields {}
    foreach {name option encode} $table {
        if {[dict exists $given $option]} {lappend fields $name [$encode [dict get $given $option]]}
    }
    return $fields
}

# Not `json::write object`, whose layout is a setting that the caller's own code shares.
proc agent_runtime::Object {fields} {
    return "{[join [lmap {name json} $fields {string cat [Text $name] : $json}] ,]}"
}

proc agent_runtime::Text {text} {json::write string $text}
proc agent_runtime::Texts {texts} {json::write array {*}[lmap text $texts {Text $text}]}
proc agent_runtime::Map {map} {Object [dict map {name text} $map {Text $text}]}
proc agent_runtime::Whole {text} {expr {[regexp {^(0|[1-9]\d*)$} $text] ? $text : [Text $text]}}

proc agent_runtime::Request {method parameters} {
    variable channel
    variable server
    variable last
    if {$channel eq {}} {
        set channel [open |[list {*}$server 2>@stderr] r+]
        fconfigure $channel -encoding utf-8 -translation lf -buffering line
        Request initialize {{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"nx-eda-tcl","version":"1"}}}
        puts $channel {{"jsonrpc":"2.0","method":"notifications/initialized"}}
    }
    set request [Object [list jsonrpc {"2.0"} id [incr last] method [Text $method] params $parameters]]
    # The server gives no answer to a line that is not JSON.
    if {[catch {json::json2dict $request}]} {error "the arguments are not JSON: $parameters"}
    if {![catch {puts $channel [string map {\n { }} $request]}]} {
        while {[gets $channel line] >= 0} {
            set message [json::json2dict $line]
            if {![dict exists $message id] || [dict get $message id] ne $last} continue
            if {[dict exists $message error]} {error [dict get $message error message]}
            return [dict get $message result]
        }
    }
    disconnect
    error "the nx-eda server has ended"
}

package provide agent_runtime 1.0
