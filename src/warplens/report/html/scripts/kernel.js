// One kernel's page.

const PIPES = [
  ["Tensor", "tensor_pct"],
  ["FP64", "fp64_pct"],
  ["FP32", "fp32_pct"],
  ["FP16", "fp16_pct"],
  ["Integer, logic", "alu_pct"],
  ["Special functions", "special_pct"],
  ["Issue slots", "issue_pct"],
];
const LIMITS = [
  ["registers", "Registers"],
  ["shared", "Shared memory"],
  ["warps", "Warp slots"],
  ["blocks", "Block slots"],
];
const ACCESS = [
  ["Loaded bytes that are used", "global_load_used_pct"],
  ["Stored bytes that are used", "global_store_used_pct"],
  ["Sectors for each load", "global_load_sectors_per_request"],
  ["Sectors for each store", "global_store_sectors_per_request"],
  ["Shared wavefronts", "shared_wavefronts"],
  ["The same, without conflicts", "shared_wavefronts_ideal"],
];
const BALANCE = [
  ["SMs active", "sm_active_pct"],
  ["Uniform branches", "branch_efficiency"],
  ["Threads for each instruction", "threads_per_instruction"],
  ["Busiest SM over the mean", "sm_imbalance"],
  ["Instructions a cycle", "ipc"],
  ["Eligible warps", "eligible_warps"],
];
const MOST_RANKED = 8;

function noSuchKernel() {
  return card(
    "No such kernel",
    emptyState("This report does not hold the kernel that the link names."),
  );
}

async function kernelView(run, parameters, key) {
  const kernel = run.kernels.find((one) => one.key === key);
  if (!kernel) return noSuchKernel();
  const source = await loadPart(`source-${run.number}`);
  const lines = sourceCard(kernel, source);
  const findings =
    kernel.findings.length > 0 && card("Findings", findingList(kernel.findings, "this kernel"));
  const why = sentence(metricOf(kernel, "sm_pct").missing ?? "run with --set default");
  const counters =
    kernel.counted && !kernel.brief
      ? counterCards(kernel)
      : card(
          "Counters",
          emptyState(
            kernel.uncounted || kernel.brief
              ? why
              : "This kernel has no counters. Record them with warplens run --set default.",
          ),
        );
  return [
    kernelHeading(kernel),
    findings,
    kernel.ranks && kernelRanksCard(kernel),
    source.kernels[kernel.position] ? [lines, counters] : [counters, lines],
    kernel.counted && allMetricsCard(kernel),
  ];
}

function verdictLine(kernel) {
  if (!kernel.bound) return prose(sentence(`No verdict: ${whyNoVerdict(kernel)}`));
  const about = `The busiest unit's share of its peak. From ${TERMS.saturated_pct}% it is the bound.`;
  const own = metricOf(kernel, `${kernel.bound}_pct`);
  const load =
    own.value === kernel.bound_pct
      ? own
      : { name: "Load", value: kernel.bound_pct, unit: "%", about, source: "derived" };
  return [
    verdictChip(kernel),
    " ",
    TERMS.bounds[kernel.bound].about,
    load.value != null && [" It runs at ", figure(load), " of its peak."],
    kernel.method === "sampling" && " Units that were not sampled are not compared.",
  ];
}

function kernelHeading(kernel) {
  const { run, position } = kernel;
  const neighbour = (step, text) =>
    run.kernels[position + step] &&
    h("a", { href: kernelHref(run.kernels[position + step]) }, text);
  const given = (title, key) => kernel[key] != null && tile(title, factOf(kernel, key));
  const shape = (title, key, about) =>
    kernel[key] &&
    tile(
      title,
      explained(h("span.figure", formatShape(kernel[key])), () => [
        h("strong", `${title} = ${kernel[key].join(" × ")}`),
        h("p", about),
      ]),
    );
  const home = [
    run.processes[kernel.process].name,
    `GPU ${kernel.device}`,
    kernel.in_graph && "in a graph",
    kernel.variant && `told apart by ${kernel.variant}`,
  ];
  return card(
    null,
    h(
      ".heading",
      h("h1", kernel.name.length <= 110 ? kernel.name : kernel.label),
      h(
        ".links",
        neighbour(-1, "← Previous"),
        neighbour(1, "Next →"),
        h(
          "a",
          { href: href("timeline", { run: run.number || null, kernel: kernel.key }) },
          "Show in the timeline",
        ),
      ),
    ),
    h("p.verdict", verdictLine(kernel)),
    h(
      ".tiles",
      tile("Share of time", timeShare(run, kernel.share)),
      tile("Total", factOf(kernel, "total_ns")),
      given("Launches", "launches"),
      given("Mean", "mean_ns"),
      kernel.timed_launches > 1 && [
        given("Shortest", "min_ns"),
        given("Longest", "max_ns"),
        given("Spread", "stddev_ns"),
      ],
      shape("Grid", "grid", "Blocks in the launch."),
      shape("Block", "block", "Threads in a block."),
      shape("Cluster", "cluster", "Blocks in a cluster."),
      given("Registers", "registers"),
      kernel.static_shared_bytes > 0 && given("Static shared", "static_shared_bytes"),
      kernel.dynamic_shared_bytes > 0 && given("Dynamic shared", "dynamic_shared_bytes"),
      kernel.local_bytes > 0 && given("Local", "local_bytes"),
    ),
    h(
      "details",
      h("summary", "Full name and process"),
      h("pre", kernel.signature),
      h("p", home.filter(Boolean).join(" · ")),
    ),
    kernel.counted &&
      kernel.uncounted &&
      noteList([`Some counters are missing: ${kernel.uncounted}`], "warnings"),
  );
}

/** Why none of these measurements has a value, or else nothing. */
function lacking(measurements) {
  if (measurements.some((m) => m.value != null)) return null;
  return emptyState(sentence((measurements.find((m) => !m.absent) ?? measurements[0]).missing));
}

/** Entries are a label, a metric's name and its bar's options. Only percentages get a bar. */
function metricRows(kernel, entries, colour) {
  const rows = entries.map(([label, name, options]) => {
    const m = metricOf(kernel, name);
    return [label, m, (m.unit === "%" || name.endsWith("_pct")) && { colour, ...options }];
  });
  return lacking(rows.map(([, m]) => m)) ?? figureRows(rows);
}

/** The largest of the metrics that start with `prefix`, against the very largest. */
function rankedRows(kernel, section, prefix, colour, title = (name) => name.replaceAll("_", " ")) {
  const all = TERMS.sections[section]
    .filter((name) => name.startsWith(prefix))
    .map((name) => metricOf(kernel, name));
  const ranked = all
    .filter((m) => m.value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, MOST_RANKED);
  const rows = ranked.map((m) => [
    title(m.name.slice(prefix.length)),
    m,
    { colour, most: ranked[0].value },
  ]);
  const unknown = all.filter((m) => m.value == null).length;
  return (
    lacking(all) ??
    (rows.length
      ? figureRows(rows)
      : emptyState(unknown ? "None, of the kinds that were measured." : "None."))
  );
}

function counterCards(kernel) {
  const limit = TERMS.saturated_pct;
  const memory = { colour: "var(--memory)", limit };
  const light = [
    ["SM", "sm_pct", { limit }],
    ["Memory", "memory_pct", memory],
    [h("span.part", "L1 and shared"), "l1_pct", memory],
    [h("span.part", "L2"), "l2_pct", memory],
    [h("span.part", "DRAM"), "dram_pct", memory],
    ["Cycles", "cycles"],
    ["SM clock", "sm_clock_hz"],
  ];
  const precision = (key) => PRECISIONS.get(key) ?? key;
  const work = [
    card(
      ["Operations", h("small", "for each launch")],
      rankedRows(kernel, "flops", "flops_", "var(--compute)", precision),
    ),
    card(
      ["Instruction mix", h("small", "thread instructions")],
      rankedRows(kernel, "instructions", "mix_", "var(--neutral)"),
    ),
  ];
  return [
    h(
      ".columns",
      card(
        ["Speed of light", h("small", `share of peak; the tick is ${limit}%`)],
        metricRows(kernel, light, "var(--compute)"),
      ),
      card(
        ["Pipes", h("small", "share of peak over the launch")],
        metricRows(
          kernel,
          PIPES.map((pipe) => [...pipe, { limit }]),
          "var(--compute)",
        ),
      ),
      occupancyCard(kernel),
    ),
    memoryCard(kernel),
    h(
      ".columns",
      card(
        ["Stalls", h("small", "warps waiting, for each instruction issued")],
        rankedRows(kernel, "stalls", "stalled_", "var(--latency)"),
      ),
      card("Access patterns", metricRows(kernel, ACCESS, "var(--memory)")),
      card("Divergence and balance", metricRows(kernel, BALANCE, "var(--neutral)")),
    ),
    kernelPoints(kernel).points.length
      ? h(".columns.lopsided", kernelRooflineCard(kernel), h(".rows", work))
      : h(".columns", kernelRooflineCard(kernel), work),
  ];
}

function occupancyCard(kernel) {
  const shares = [
    ["Achieved", "occupancy_pct"],
    ["Theoretical", "theoretical_occupancy_pct"],
  ].map(([label, name]) => [label, metricOf(kernel, name), { colour: "var(--neutral)" }]);
  const limits = LIMITS.map(([key]) => metricOf(kernel, `block_limit_${key}`));
  const most = d3.max(limits, (m) => m.value);
  const rows = LIMITS.map(([key, title], i) =>
    key === kernel.limiter
      ? [
          h("strong", title, h("span.finding", "limiter")),
          limits[i],
          { most, colour: "var(--latency)" },
        ]
      : [title, limits[i], { most, colour: "var(--idle)" }],
  );
  const all = [...shares, ["Waves", metricOf(kernel, "waves")], ...rows];
  const content = figureRows(all);
  content.children[9].before(h("h3", "Blocks on one SM that each allows"));
  return card("Occupancy", lacking(all.map(([, m]) => m)) ?? content);
}

/** Words in place of marks, with the reason. */
function doubtText(m) {
  const doubts = { Missing: m.missing, Suspect: m.suspect, Estimate: m.estimate };
  return Object.entries(doubts)
    .filter(([, why]) => why)
    .map(([kind, why]) => `${kind}: ${why}`)
    .join(". ");
}

/** Rows under their `name`, with a box that searches `searchText(row)`. */
function metricTable(columns, rows, searchText, rowClass) {
  const name = {
    key: "name",
    title: "Metric",
    text: true,
    value: (row) => row.name,
    cell: (row) => h("code.metric", row.name),
  };
  const table = dataTable([name, ...columns], rows, { pageRows: 20, rowClass });
  const search = searchBox("Search metrics", "", (query) => {
    const matches = matcher(query);
    table.show(rows.filter((row) => matches(searchText(row))));
  });
  return [h(".toolbar", search), table];
}

function allMetricsCard(kernel) {
  // Those that were asked for by name come first, and then ours, which read more easily.
  const rank = (m) => (kernel.run.requested.includes(m.name) ? 0 : m.ours ? 1 : 2);
  const all = allMetricsOf(kernel).sort((a, b) => rank(a) - rank(b));
  const columns = [
    { key: "value", title: "Value", value: (m) => m.value, cell: (m) => figure(m, formatNumber) },
    { key: "unit", title: "Unit", text: true, value: (m) => m.unit, cell: (m) => m.unit },
    { key: "source", title: "Origin", text: true, value: (m) => m.source, cell: (m) => m.source },
    {
      key: "about",
      title: "About",
      wide: true,
      cell: (m) => h(m.suspect ? "span.doubt" : "span.aside", doubtText(m) || m.about.join(" ")),
    },
  ];
  return card(
    ["Every metric", h("small", `${fixed(all.length, 0)}, for each launch`)],
    metricTable(columns, all, (m) => `${m.name} ${stateOf(m)}`),
  );
}
