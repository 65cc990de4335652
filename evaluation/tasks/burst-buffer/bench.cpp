#include "../bench.h"
#include "design.h"

using namespace sc_core;
using std::to_string;

SC_MODULE(Bench) {
  Buffer dut{"dut"};
  int received = 0;

  void produce() {
    for (int word = 0; word < 60; word++) {
      check(dut.queue.nb_write(word), "the producer stalls at word " + to_string(word % 12) + " of a burst");
      wait(word % 12 == 11 ? 29 : 1, SC_NS);
    }
  }

  void consume() {
    for (;; received++) {
      check(dut.queue.read() == received, "word " + to_string(received) + " is lost");
      // Half a step late, so that a read never falls in the same instant as a write.
      wait(received % 12 == 0 ? 3.5 : 3, SC_NS);
    }
  }

  SC_CTOR(Bench) {
    SC_THREAD(produce);
    SC_THREAD(consume);
  }
};

int sc_main(int argc, char* argv[]) {
  Bench bench("bench");
  if (asks_for_structure(argc, argv)) {
    std::cout << "slots " << bench.dut.queue.num_free() << "\n";
    sc_start(SC_ZERO_TIME);
    return finish();
  }
  sc_start(1, SC_US);
  check(bench.received == 60, "only " + to_string(bench.received) + " of 60 words arrive");
  return finish();
}
