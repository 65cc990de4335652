// The design, leaves first. Paths start in this list's folder.
fifo.v
mac.v
npu.v
