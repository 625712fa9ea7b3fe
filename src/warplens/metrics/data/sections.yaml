# Aliases are Nsight Compute's identifiers. Letter case does not matter in either kind of name.
sections:
  speed-of-light:
    title: Speed of light
    aliases: [SpeedOfLight]
    metrics: [sm_pct, memory_pct, l1_pct, l2_pct, dram_pct, cycles, sm_clock_hz, instructions]
  launch:
    title: Launch
    aliases: [LaunchStats]
    metrics: [waves]
  occupancy:
    title: Occupancy
    metrics:
      [occupancy_pct, theoretical_occupancy_pct, block_limit_registers, block_limit_shared,
       block_limit_warps, block_limit_blocks]
  pipes:
    title: Compute pipes
    aliases: [ComputeWorkloadAnalysis]
    metrics:
      [issue_pct, ipc, fp16_pct, fp16_active_pct, fp32_pct, fp32_active_pct, fp64_pct,
       fp64_active_pct, tensor_pct, tensor_active_pct, alu_pct, alu_active_pct, special_pct,
       special_active_pct]
  flops:
    title: Operations
    metrics:
      [flops_fp16, flops_fp32, flops_fp64, flops_tensor_fp64, flops_tensor_tf32,
       flops_tensor_bf16, flops_tensor_fp16, flops_tensor_fp8, flops_tensor_fp6, flops_tensor_fp4,
       flops_tensor_int8]
  narrow-integers:
    title: Operations on 4-bit and 1-bit integers
    metrics: [flops_tensor_int4, peak_flops_tensor_int4, flops_tensor_int1, peak_flops_tensor_int1]
  memory:
    title: Memory hierarchy
    aliases: [MemoryWorkloadAnalysis, MemoryWorkloadAnalysis_Chart]
    metrics:
      [dram_read_bytes, dram_write_bytes, l2_bytes, l2_hit_pct, l2_read_hit_pct,
       l2_write_hit_pct, l1_bytes, l1_hit_pct]
  access:
    title: Access patterns
    aliases: [MemoryWorkloadAnalysis_Tables]
    metrics:
      [global_load_requests, global_load_sectors, global_load_sectors_per_request,
       global_load_used_pct, async_copy_requests, global_store_requests, global_store_sectors,
       global_store_sectors_per_request, global_store_used_pct, gld_efficiency, gst_efficiency,
       local_sectors, shared_pct, shared_wavefronts, shared_wavefronts_ideal,
       shared_load_conflicts, shared_store_conflicts]
  divergence:
    title: Divergence
    aliases: [SourceCounters]
    metrics: [threads_per_instruction, warp_execution_efficiency, branch_efficiency, branches]
  balance:
    title: Balance between SMs
    aliases: [WorkloadDistribution]
    metrics:
      [sm_active_pct, sm_active_cycles_min, sm_active_cycles_avg, sm_active_cycles_max,
       sm_imbalance]
  roofline:
    title: Roofline
    aliases:
      - SpeedOfLight_RooflineChart
      - SpeedOfLight_HierarchicalDoubleRooflineChart
      - SpeedOfLight_HierarchicalSingleRooflineChart
      - SpeedOfLight_HierarchicalHalfRooflineChart
      - SpeedOfLight_HierarchicalTensorRooflineChart
    metrics:
      [flops_fp16, peak_flops_fp16, flops_fp32, peak_flops_fp32, flops_fp64, peak_flops_fp64,
       flops_tensor_fp64, peak_flops_tensor_fp64, flops_tensor_tf32, peak_flops_tensor_tf32,
       flops_tensor_bf16, peak_flops_tensor_bf16, flops_tensor_fp16, peak_flops_tensor_fp16,
       flops_tensor_fp8, peak_flops_tensor_fp8, flops_tensor_fp6, peak_flops_tensor_fp6,
       flops_tensor_fp4, peak_flops_tensor_fp4, flops_tensor_int8, peak_flops_tensor_int8,
       l1_bytes, peak_l1_bandwidth, l2_bytes, peak_l2_bandwidth, dram_bytes, peak_dram_bandwidth]
  waits:
    title: What warps wait for
    metrics:
      [warp_cycles_per_instruction, stalled_long_scoreboard, stalled_barrier, l2_atomic_pct,
       l2_atomic_busiest_pct]
  bounds:
    title: The main units
    metrics:
      [dram_pct, dram_read_bytes, dram_write_bytes, l2_main_pct, l1_main_pct, shared_pct, issue_pct,
       tensor_pct, tensor_fp32_slowdown, fp16_pct, fp32_pct, fp64_pct, alu_pct, special_pct, cycles,
       sm_clock_hz, instructions, peak_flops_fp32, peak_flops_fp64]
  scheduler:
    title: Scheduler
    aliases: [SchedulerStats]
    metrics: [issue_pct, warps_per_scheduler, eligible_warps]
  stalls:
    title: Warp stalls
    aliases: [WarpStateStats]
    metrics:
      [stalled_long_scoreboard, stalled_short_scoreboard, stalled_wait, stalled_barrier,
       stalled_math_pipe_throttle, stalled_mio_throttle, stalled_lg_throttle, stalled_tex_throttle,
       stalled_not_selected, stalled_no_instruction, stalled_branch_resolving, stalled_dispatch_stall,
       stalled_drain, stalled_membar, stalled_sleeping, stalled_misc, stalled_imc_miss, stalled_gmma]
  instructions:
    title: Instruction mix
    aliases: [InstructionStats]
    metrics:
      [instructions, mix_fp16, mix_fp32, mix_fp64, mix_integer, mix_bit, mix_conversion,
       mix_control, mix_memory, mix_shuffle, mix_other]

sets:
  none:
    about: Times only, with no counters.
    sections: []
  quick:
    about: Each kernel's bound, in as few passes as can be.
    sections: [bounds, launch, occupancy, balance]
  basic:
    about: How close each kernel is to the limits of the GPU.
    sections: [speed-of-light, launch, occupancy]
  default:
    about: Everything that the verdicts and the roofline need.
    sections:
      [speed-of-light, launch, occupancy, pipes, flops, memory, access, divergence, balance,
       waits, roofline, bounds]
  roofline:
    about: Operations, bytes and their peaks.
    sections: [roofline]
  full:
    about: Every section.
    sections: ["*"]
