# nvprof's metrics, in nvprof's units, from today's counters.
on_request: true
metrics:
  gld_efficiency:
    unit: "%"
    about: Bytes that global loads asked for, as a share of the bytes fetched.
    formula: global_load_used_pct
  gst_efficiency:
    unit: "%"
    about: Bytes that global stores wrote, as a share of the bytes touched.
    formula: global_store_used_pct
  warp_execution_efficiency:
    unit: "%"
    about: Active threads in an average instruction, as a share of a warp.
    formula: 100 * threads_per_instruction / 32
  branch_efficiency:
    unit: "%"
    about: Branches that a whole warp took the same way.
    undefined: the kernel has no branches
    formula:
      - 100 * smsp__sass_branch_targets_threads_uniform.sum / smsp__sass_branch_targets.sum
      - formula: smsp__sass_average_branch_targets_threads_uniform.pct * branches / branches
        imported: true
      - formula: smsp__sass_average_branch_targets_threads_uniform.pct
        imported: true
