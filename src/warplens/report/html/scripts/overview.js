// Where the time went, what to change, and the warnings.

const TOP_KERNELS = 10;

function overviewView(run) {
  const facts = [
    run.gpus.join(", "),
    `${countOf(run.kernel_count, "kernel")}, ${countOf(run.spending.launches, "launch")}`,
    run.processes.length > 1 && countOf(run.processes.length, "process"),
    run.exit_status && `exit status ${run.exit_status}`,
  ];
  return [
    h(
      ".title",
      h("h1", clip(run.command || run.title, 300)),
      h("p", facts.filter(Boolean).join(" · ")),
    ),
    h(".columns", timeCard(run), adviceCard(run)),
    warningsCard(run.warnings),
    run.ranks.length > 0 && ranksCard(run),
    topKernelsCard(run),
    run.processes.length > 1 && processesCard(run),
    run.transfers.length > 0 && transfersCard(run),
  ];
}

function spendingParts(run, spending) {
  const part = (title, colour, ns, about) => ({
    title,
    colour,
    m: traced(run, title, ns, "ns", about),
  });
  const parts = [
    part("Kernels", "var(--kernels)", spending.kernel_ns, "The time of all launches, added up."),
    part(
      "Copies",
      "var(--copies)",
      spending.transfer_ns,
      "The time of all copies and memsets, added up.",
    ),
    part(
      "Idle after start-up",
      "var(--idle)",
      spending.idle_ns,
      "Time with no work on the GPU, from the end of start-up to the last kernel, less what counting added to it.",
    ),
  ];
  for (const { m } of parts)
    m.missing &&= "it needs a trace of every launch; record one with warplens run --set none";
  if (!spending.other_ns) return parts;
  return [
    ...parts,
    part(
      "Other kernels",
      "var(--unknown)",
      spending.other_ns,
      "Work that this report leaves out, such as kernels that -k did not choose.",
    ),
  ];
}

function stackedBar(parts, labelled = false) {
  const known = parts.filter(({ m }) => m.value > 0);
  const whole = d3.sum(known, ({ m }) => m.value);
  const segment = ({ title, colour, m }) =>
    h(
      "span",
      { style: `flex: ${(100 * m.value) / whole}; background: ${colour}` },
      labelled && h("small", title),
    );
  return h(".stack", { "aria-hidden": true }, known.map(segment));
}

/** A stacked bar over its key. Without the `whole`, there is no bar and there are no shares. */
function breakdown(parts, whole, formula, labelled = false) {
  const entry = ({ title, colour, m }) => {
    const share =
      whole > 0 &&
      h("small", " ", figure({ ...m, value: (100 * m.value) / whole, unit: "%", formula }));
    return h(".tile", h("span.label", swatch(colour), title), h("", figure(m), share));
  };
  return [whole > 0 && stackedBar(parts, labelled), h(".tiles", parts.map(entry))];
}

function spendingBreakdown(run) {
  const { busy_ns, idle_ns, kernel_ns } = run.spending;
  const whole = kernel_ns != null && busy_ns + idle_ns;
  return breakdown(
    spendingParts(run, run.spending),
    whole,
    "100 * its time / (busy time + idle time)",
  );
}

function timeCard(run) {
  const byBound = run.by_bound
    .filter(([, ns]) => ns > 0)
    .map(([bound, ns]) => {
      const { label = "no verdict", about = "They lack the counters for a verdict." } =
        TERMS.bounds[bound] ?? {};
      const m = traced(run, label, ns, "ns", ["The time of the kernels with this verdict.", about]);
      return { title: label, colour: boundColour(bound), m };
    });
  const { overlapping, busy_ns, idle_ns, held_ns } = run.spending;
  const notes = [
    run.processes.length > 1 && "These add up all processes.",
    overlapping &&
      `Work overlaps, so the shares add up to over 100%. The GPU was busy for ${formatTime(busy_ns)}.`,
    idle_ns == null && "Idle time needs a trace of every launch: warplens run --set none.",
    held_ns && `Idle leaves out the ${formatTime(held_ns)} for which counting held the program up.`,
  ];
  return card(
    "Where the time went",
    spendingBreakdown(run),
    noteList(notes.filter(Boolean)),
    h("h3", "What bounds the kernels"),
    run.by_bound.some(([bound, ns]) => bound && ns)
      ? breakdown(byBound, run.spending.kernel_ns, "100 * its time / the time of all kernels", true)
      : emptyState("No verdicts. They need counters: record with warplens run --set default."),
  );
}

function adviceCard(run) {
  const link = (advice) =>
    advice.kernel != null &&
    h("a", { href: kernelHref(run.kernels[advice.kernel]) }, "Open the kernel");
  const nothing = run.kernels.some((kernel) => kernel.bound)
    ? "No change was found that would save 2% of the time."
    : "Nothing stands out in the times. Findings need counters: record with warplens run --set default.";
  return card(
    "Worth changing",
    run.advice.length
      ? findingList(run.advice, "the program after start-up", link)
      : emptyState(nothing),
  );
}

function topKernelsCard(run) {
  if (!run.kernels.length) return card("Kernels", emptyState(NO_KERNELS));
  const all = href("kernels", { run: run.number || null });
  return card(
    "Kernels that take the most time",
    dataTable(kernelColumns(run), run.kernels.slice(0, TOP_KERNELS), { sort: "-share" }),
    run.kernels.length > TOP_KERNELS &&
      h("p", h("a", { href: all }, `All ${countOf(run.kernels.length, "kernel")}`)),
  );
}

function processesCard(run) {
  const part = (index) => (process) => spendingParts(run, process)[index].m;
  const columns = [
    {
      key: "name",
      title: "Process",
      wide: true,
      cell: (p) => [p.name, !p.complete && h("small", " (ended early)")],
    },
    { key: "bar", title: "Time", text: true, cell: (p) => stackedBar(spendingParts(run, p)) },
    figureColumn("kernels", "Kernels", part(0)),
    figureColumn("copies", "Copies", part(1)),
    figureColumn("idle", "Idle", part(2)),
    figureColumn("launches", "Launches", (p) =>
      traced(run, "Launches", p.launches, "launch", "Its kernel launches."),
    ),
  ];
  return card("Processes", dataTable(columns, run.processes, { pageRows: 16 }));
}

function transfersCard(run) {
  const column = (key, title, unit, about, formula) =>
    figureColumn(key, title, (row) => traced(run, title, row[key] || null, unit, about, formula));
  const columns = [
    { key: "kind", title: "Kind", wide: true, value: (row) => row.kind, cell: (row) => row.kind },
    column("total_ns", "Total", "ns", "The time of all transfers of this kind."),
    column("count", "Count", "transfer", "How many there were."),
    column("bytes", "Bytes", "byte", "The bytes of all of them."),
    column(
      "rate",
      "Rate",
      "byte/s",
      "The mean rate while one was under way.",
      "bytes / total time",
    ),
  ];
  return card("Copies and memsets", dataTable(columns, run.transfers, { sort: "-total_ns" }));
}
