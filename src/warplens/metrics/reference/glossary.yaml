# What the parts of NVIDIA's metric names mean, for `warplens explain`.

units:
  sm: A streaming multiprocessor (SM), which runs whole blocks. It has four sub-partitions.
  smsp: One of an SM's four sub-partitions, with its own warp scheduler, registers and pipes.
  tpc: A texture processing cluster, which holds two SMs.
  gpc: A general processing cluster, which holds several pairs of SMs.
  gpu: The whole GPU.
  gr: The engine that runs compute and graphics work.
  fe: The front end, which takes commands from the driver.
  sys: The units that the whole GPU shares, such as the front end.
  l1tex: An SM's L1 cache, which also holds shared memory and serves textures.
  idc: An SM's cache for constants that are read by index.
  gcc: The instruction and constant cache that a cluster of SMs shares.
  lts: One slice of the L2 cache.
  ltc: A group of L2 slices.
  lrc: The stage before L2 that merges requests for the same data.
  syslts: One slice of the L2 cache for the host's memory.
  syslrc: The stage that merges requests before the L2 cache for the host's memory.
  fbpa: A memory partition, between L2 and its DRAM channels.
  dram: One channel of the GPU's own memory.
  dramc: The controller of a DRAM channel.
  mcc: A memory controller channel, on chips that share memory with the CPU.
  pcie: The PCI Express link.
  nvlrx: The receiving side of NVLink.
  nvltx: The sending side of NVLink.
  ctc: The chip-to-chip link to a Grace CPU.

# Prefixes of names that Nsight Compute makes up itself. They appear in imported files only.
foreign:
  launch: A property of the launch, which Nsight Compute records and no counter gives.
  device: A property of the device, which Nsight Compute records and no counter gives.
  derived: A value that Nsight Compute works out from other metrics.
  sass: A count that Nsight Compute makes by patching the kernel.
  profiler: A fact about Nsight Compute's own run.

pipes:
  alu: Most integer, logic and comparison instructions.
  fma: FP32 arithmetic and integer multiplication. From GA10x on it is two pipes, heavy and lite.
  fmaheavy: The half of the FMA pipe that also multiplies integers.
  fmalite: The half of the FMA pipe that does floating point only.
  fp16: FP16 arithmetic outside the tensor cores.
  fp64: FP64 arithmetic.
  tensor: The tensor cores' matrix multiply-adds.
  tc: The matrix instructions of data centre Blackwell, which work on tensor memory.
  tmem: Loads and stores of tensor memory.
  tma: The tensor memory accelerator's bulk copies.
  xu: Special functions, such as sine and reciprocal, and conversions.
  lsu: Loads, stores and atomics on global, local and shared memory.
  tex: Texture and surface instructions.
  adu: Branches and constant loads whose address differs between threads.
  cbu: Branches, and the barriers at which a warp's threads join again.
  uniform: Arithmetic done once for a whole warp.
  shared: The dispatch port that several arithmetic pipes share. It is not shared memory.

# Words of the quantity. Where two overlap, the longer one is used.
terms:
  cycles_active: Cycles in which it had work.
  cycles_elapsed: All cycles of the launch, on this unit's clock.
  inst_executed: Warp instructions, each counted once however many threads took part.
  inst_issued: Warp instructions issued, with replays.
  thread_inst_executed: Instructions, counted once for each active thread.
  issue_active: Cycles in which a scheduler issued an instruction.
  issue_stalled: Warps that could not issue, for the reason that follows.
  per_issue_active: For each cycle in which the scheduler issued.
  per_warp_active: As a share of the resident warps.
  warps_active: Resident warps, added up over every cycle.
  warps_eligible: Warps ready to issue, added up over every cycle.
  long_scoreboard: Waiting for a global, local or texture access.
  short_scoreboard: Waiting for shared memory or a special function.
  pred_on: Only threads whose predicate was true.
  sass: Counted by patching the kernel's machine code.
  ops_path_tensor: Tensor core operations; a multiply-add is two.
  throughput: The busiest of several parts, each as a share of its own peak.
  t: The tag stage, where the cache looks addresses up.
  m: The miss stage, where L1 talks to L2.
  requests: Requests. In L1, one for each warp instruction.
  sectors: Aligned pieces of 32 bytes. A cache line has four.
  wavefronts: Turns through a stage. A request that cannot be served at once takes several.
  bank_conflicts: Extra turns, because threads wanted different words of one bank.
  lookup_hit: Found in the cache.
  lookup_miss: Not found in the cache.
  hit_rate: The share of lookups that were found in the cache.
  mem_global: Global memory.
  mem_local: Local memory, which holds spilled registers and indexed arrays.
  mem_shared: Shared memory.
  mem_lg: Local and global memory.
  op_ld: Loads.
  op_st: Stores.
  op_atom: Atomics that return a value.
  op_red: Atomics that return nothing.
  op_ldgsts: Asynchronous copies from global to shared memory.
  srcunit_tex: Asked for by the L1 caches.
  aperture_device: Addresses in this GPU's memory.
  aperture_sysmem: Addresses in the host's memory.
  aperture_peer: Addresses in another GPU's memory.
  realtime: A coarser form of the counter, made for sampling.

rollups:
  avg: The mean over all instances of the unit, idle ones included.
  sum: The total over all instances of the unit.
  min: The instance of the unit with the lowest count.
  max: The instance of the unit with the highest count.

suffixes:
  pct_of_peak_sustained_active: >-
    As a percentage of the most that is possible in the cycles in which the unit was active.
  pct_of_peak_sustained_elapsed: As a percentage of the most that is possible in the whole launch.
  pct_of_peak_sustained_frame: As a percentage of the most that is possible in a frame.
  pct_of_peak_sustained_region: As a percentage of the most that is possible in a marked region.
  peak_sustained: The most that it can count in one cycle. It describes the chip, not the kernel.
  peak_sustained_active: The most that it could have counted in the unit's active cycles.
  peak_sustained_elapsed: The most that it could have counted in the whole launch.
  peak_sustained_frame: The most that it could have counted in a frame.
  peak_sustained_region: The most that it could have counted in a marked region.
  per_cycle_active: Divided by the cycles in which the average instance of the unit was active.
  per_cycle_elapsed: Divided by the cycles of the whole launch, on the unit's clock.
  per_cycle_in_frame: Divided by the cycles of a frame.
  per_cycle_in_region: Divided by the cycles of a marked region.
  per_second: Divided by the launch's duration in seconds.
  ratio: The quotient itself.
  pct: The quotient as a percentage of its max_rate.
  max_rate: The value of the quotient that counts as 100%.

# The most that one instance counts in a cycle, for profiles that lack the .peak_sustained form.
# With `chips` it holds only there, and is labelled an assumption where the chip is not known.
peaks:
  - metric: sm__pipe_fp64_cycles_active
    chips: "GV100|GA100|GH100|GB10[02]"
    peak: 4
    why: &four it adds up the SM's four sub-partitions, and each can be active in every cycle
  - metric: sm__pipe_(alu|tensor)_cycles_active
    chips: GH100
    peak: 4
    why: *four
  - metric: sm__pipe_fma_cycles_active
    chips: GH100
    peak: 8
    why: it adds up two pipes in each of the SM's four sub-partitions
  - metric: sm__inst_(executed|issued)
    peak: 4
    why: it adds up the SM's four sub-partitions, and each issues one instruction a cycle
  - metric: smsp__(inst_executed|inst_issued|issue_active)
    peak: 1
    why: a sub-partition issues one instruction a cycle
  - metric: "[a-z0-9]+__cycles_active"
    peak: 1
    why: a unit is either active in a cycle or not

# `metric` is searched for in the whole name, ours or NVIDIA's.
traps:
  - metric: ^sm__pipe_\w+_cycles_active(\.\w+)?$
    note: >-
      It can exceed the SM's own cycles, because it adds up the pipes of the SM's four
      sub-partitions. Divide by .peak_sustained as well as by the cycles, or ask for
      .avg.pct_of_peak_sustained_active.
  - metric: pct_of_peak_sustained_active|(?<!^sm)_active_pct$
    note: >-
      Idle time is left out, so a kernel that keeps one SM busy and the rest idle can read 100%.
      The share of the whole launch is never higher.
  - metric: pct_of_peak_sustained_elapsed
    note: >-
      Start-up, the last wave and idle SMs all lower it. If the _active form is much higher, the
      GPU was not filled.
  - metric: \.sum\.per_cycle_
    note: This is the whole GPU's count for each cycle. For one instance of the unit, use .avg.
  - metric: _throughput\.|__throughput|^(sm|memory|l1|l2|dram)_pct$
    note: It is the busiest part's share of its peak, not bytes or operations a second.
  - metric: __warps_(active|eligible)(\.\w+)?$
    note: It grows with the kernel's length. For a number of warps, use .avg.per_cycle_active.
  - metric: __warps_active.*pct_of_peak|occupancy
    note: Higher is not always faster. Occupancy matters only while warps are waiting on latency.
  - metric: ^lts__.*(hit_rate|lookup_hit)|^l2_(hit_pct|tex_hit_rate|tex_write_hit_rate)
    note: Stores always count as L2 hits, so a kernel that only copies data still shows many.
  - metric: ^lts__.*hit_rate
    note: >-
      Where its parts come from different passes it can exceed 100%. l2_hit_pct divides hits by
      hits plus misses, and stays in range.
  - metric: bank_conflicts|^shared_(load|store)_conflicts
    note: >-
      The hardware counter includes other contention in L1, so it can be above 0 with no bank
      conflict. Compare shared_wavefronts with shared_wavefronts_ideal.
  - metric: sectors_per_request|^g(ld|st)_transactions_per_request
    note: >-
      Four sectors a request is ideal only for 4-byte values. It is 8 for 8-byte values and 16 for
      16-byte ones. gld_efficiency and gst_efficiency allow for the size.
  - metric: _op_[hfd](add|mul|fma)|^flops_fp|^flop_count
    note: Tensor core work is not in it. See flops_tensor_fp16 and its siblings.
  - metric: _op_(hfma|fp16)_|^(flops_fp16|mix_fp16|inst_fp_16|flop_count_hp(_fma)?)$
    note: >-
      Kernels with no FP16 in their source can show a small count, because the compiler also uses
      an FP16 instruction to set a register.
  - metric: ^dram__(bytes|sectors)|^dram_(read_|write_)?(bytes|transactions|throughput)
    note: >-
      It is what reached DRAM during the launch. Data that L2 already held is not read, and
      stores may be written back during a later kernel.
  - metric: branch_targets|^branch_efficiency
    note: >-
      It counts branches, not the time spent in them. One divergent branch around a long loop
      barely lowers it. See warp_execution_efficiency.
  - metric: issue_stalled|^stall_
    note: Stalls cost time only when the schedulers have nothing else to issue. See issue_pct.
  - metric: ^stall_(not_selected|sleeping)$
    note: nvprof's metric of this name is a percentage. For that, add _pct to the name.
  - metric: ^(pcie|nvl[rt]x)__|^(pcie|nvlink)_
    note: It counts all of the device's traffic during the launch, not only the kernel's.
  - metric: ^gpu__time_duration
    note: It is the time of a launch that ran alone while counted. The report's times are traced.
  - metric: ^sm(sp)?__inst_executed(\.|$)|^(instructions|inst_executed)$
    note: It counts warps, not threads. A warp with one active thread counts as much as a full one.
