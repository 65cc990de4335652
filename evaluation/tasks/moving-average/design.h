#include <systemc>

SC_MODULE(Average) {
  sc_core::sc_in<bool> clk;
  sc_core::sc_in<int> in;
  sc_core::sc_out<int> out;

  void run() {
    int window[4] = {};
    for (;;) {
      wait();
      for (int at = 3; at > 0; at--) window[at] = window[at - 1];
      window[0] = in.read();
      out.write((window[0] + window[1] + window[2] + window[3]) / 4);
    }
  }

  SC_CTOR(Average) {
    SC_THREAD(run);
    sensitive << clk.pos();
  }
};
