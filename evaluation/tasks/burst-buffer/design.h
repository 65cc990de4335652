#include <systemc>

SC_MODULE(Buffer) {
  sc_core::sc_fifo<int> queue;

  SC_CTOR(Buffer) : queue(2) {}
};
