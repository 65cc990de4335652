#include "../bench.h"
#include "design.h"

using namespace sc_core;
using std::to_string;

int sc_main(int argc, char* argv[]) {
  sc_signal<bool> clk;
  sc_signal<int> in("in", 100), out;
  Average dut("dut");
  dut.clk(clk), dut.in(in), dut.out(out);
  sc_start(1, SC_NS);
  if (asks_for_structure(argc, argv)) return std::cout << "threads " << count_threads(dut) << "\n", finish();

  int samples[4] = {};
  for (int cycle = 0; cycle < 200; cycle++) {
    in = samples[cycle % 4] = std::rand() % 1000;
    sc_start(1, SC_NS);
    for (const bool level : {true, false}) clk = level, sc_start(1, SC_NS);
    const int expected = (samples[0] + samples[1] + samples[2] + samples[3]) / 4;
    check(out == expected, "cycle " + to_string(cycle) + ": out is " + to_string(out) + ", not " + to_string(expected));
  }
  return finish();
}
