#pragma once
#include <iostream>
#include <string>
#include <systemc>

// How many objects of this kind, such as "sc_thread_process", lie below `parent`.
inline int count_kind(const sc_core::sc_object& parent, const std::string& kind) {
  int count = 0;
  for (const auto* child : parent.get_child_objects()) count += (child->kind() == kind) + count_kind(*child, kind);
  return count;
}

inline int count_threads(const sc_core::sc_object& parent) {
  return count_kind(parent, "sc_thread_process") + count_kind(parent, "sc_cthread_process");
}

inline void check(bool holds, const std::string& otherwise) {
  if (!holds) SC_REPORT_ERROR("bench", otherwise.c_str());
}

inline bool asks_for_structure(int argc, char* argv[]) { return argc > 1 && std::string(argv[1]) == "structure"; }

inline int finish() {
  sc_core::sc_stop();
  return 0;
}
