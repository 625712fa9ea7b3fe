metrics:
  sm_pct: {unit: "%", about: x, formula: sm__throughput.avg.pct_of_peak_sustained_elapsed}
  memory_pct: {unit: "%", about: x, formula: gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed}
  dram_pct: {unit: "%", about: x, formula: gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed}
  occupancy_pct: {unit: "%", about: x, formula: sm__warps_active.avg.pct_of_peak_sustained_active}
  dram_read_bytes: {unit: byte, about: x, formula: [dram__bytes_read.sum, dram__bytes_op_read.sum]}
  flops_fp64:
    unit: flop
    about: x
    formula: smsp__sass_thread_inst_executed_op_dadd_pred_on.sum + smsp__sass_thread_inst_executed_op_dmul_pred_on.sum + 2 * smsp__sass_thread_inst_executed_op_dfma_pred_on.sum
sections:
  sol: {title: x, metrics: [sm_pct, memory_pct, dram_pct, occupancy_pct, dram_read_bytes, flops_fp64]}
sets:
  default: {about: x, sections: [sol]}
  none: {about: x, sections: []}
