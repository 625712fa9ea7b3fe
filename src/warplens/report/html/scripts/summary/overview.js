// Where the time went, what to change, and the warnings.

import { card, emptyState, h, warningsCard } from "../base/dom.js";
import { clip, countOf } from "../base/format.js";
import { findingList, PREDICTED } from "../base/kernel_parts.js";
import { functionRows, kernelColumns, NO_KERNELS } from "../base/kernel_table.js";
import { traced, viewHref } from "../base/run.js";
import { dataTable, figureColumn } from "../base/table.js";
import { ranksCard } from "./ranks.js";
import { boundsCard, spendingParts, stackedBar, totalsCard, wholeRunCard } from "./spending.js";
import { causeTable, stepCard } from "./step.js";

const TOP_FUNCTIONS = 10;
const MOST_LINKS = 2;

export function overviewView(run) {
  const facts = [
    run.gpus.join(", "),
    `${countOf(run.function_count, "function")} in ${countOf(run.kernel_count, "shape")}, ${countOf(run.spending.launches, "launch")}`,
    run.processes.length > 1 && countOf(run.processes.length, "process"),
    run.exit_status && `exit status ${run.exit_status}`,
  ];
  const time = run.steps ? stepCard(run) : wholeRunCard(run, run.once && causeTable(run, run.once));
  return [
    h(
      ".title",
      h("h1", clip(run.command || run.title, 300)),
      h("p", facts.filter(Boolean).join(" · ")),
    ),
    h(".columns", time, adviceCard(run)),
    warningsCard(run.warnings.filter((warning) => !warning.minor)),
    run.ranks.length > 0 && ranksCard(run),
    topFunctionsCard(run),
    h(".columns.lopsided", boundsCard(run), run.steps && totalsCard(run)),
    run.processes.length > 1 && processesCard(run),
    run.transfers.length > 0 && transfersCard(run),
    warningsCard(
      run.warnings.filter((warning) => warning.minor),
      "Missing and doubtful counters",
    ),
  ];
}

function adviceCard(run) {
  const links = ({ functions, cause, id }) =>
    h(
      "span.leads",
      functions.slice(0, MOST_LINKS).map((at) => {
        const { link, short } = run.functions[at];
        return h("a", { href: link }, short);
      }),
      functions.length > MOST_LINKS && `and ${functions.length - MOST_LINKS} more`,
      (cause || id === "copies") &&
        h(
          "a",
          { href: viewHref(run, "timeline", { step: 1, q: cause }) },
          "See it in the timeline",
        ),
    );
  const nothing = run.kernels.some((kernel) => kernel.bound)
    ? "No change was found that would save 2% of the time."
    : "Nothing stands out in the times. Findings need counters: record with warplens run --set default.";
  return card(
    "Worth changing",
    run.advice.length
      ? findingList(
          run.advice,
          run.steps ? "a step" : "the program after start-up",
          links,
          PREDICTED,
        )
      : emptyState(run.unexamined ?? nothing),
  );
}

function topFunctionsCard(run) {
  if (!run.kernels.length) return card("Functions", emptyState(NO_KERNELS));
  const inStep = run.functions.some((one) => one.step_share);
  const share = inStep ? "step_share" : "share";
  const ranked = [...run.functions].sort((a, b) => (b[share] ?? 0) - (a[share] ?? 0));
  const rows = functionRows(ranked.slice(0, TOP_FUNCTIONS));
  return card(
    `Functions that take the most time${inStep ? " in a step" : ""}`,
    dataTable(kernelColumns(run, rows, "Function", share), rows, { sort: "-share" }),
    run.functions.length > TOP_FUNCTIONS &&
      h(
        "p",
        h(
          "a",
          { href: viewHref(run, "kernels") },
          `All ${countOf(run.functions.length, "function")}`,
        ),
      ),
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
