// Nothing stalls, but it holds a whole burst although the consumer drains it meanwhile.
#include <systemc>

SC_MODULE(Buffer) {
  sc_core::sc_fifo<int> queue;

  SC_CTOR(Buffer) : queue(12) {}
};
