// A kernel's name, verdict and findings, as every view shows them.

import { breakable, card, emptyState, h, locationCode, prose, swatch } from "./dom.js";
import { figure } from "./figure.js";
import { clip, formatValue, typeset } from "./format.js";
import { kernelTraits, TERMS } from "./run.js";
import { searchable } from "./search.js";
import { explained, factList } from "./tooltip.js";

export function boundColour(bound) {
  return `var(--${TERMS.bounds[bound]?.family ?? "unknown"})`;
}

export function whyNoVerdict(kernel) {
  if (kernel.pooled) return "it was counted together with its function's other shapes";
  if (kernel.bounds?.length) return "shapes with a verdict take under half of its time";
  if (kernel.uncounted) return kernel.uncounted;
  if (kernel.method === "sampling") return "the samples leave it open; count it without --sample";
  return "the counters that would decide it are missing or suspect; run with --set default";
}

/** Each bound of a function whose shapes differ, with its share of the time. */
export function mixedBounds({ bounds = [] }) {
  const text = ([bound, share]) =>
    `${TERMS.bounds[bound]?.label ?? "no verdict"} ${formatValue(100 * share, "%")}`;
  const rest = bounds.reduce((left, [, share]) => left - share, 1);
  const all = rest > 0.005 ? [...bounds, [null, rest]] : bounds;
  return bounds.length > 1 && `Its shapes differ. By time: ${all.map(text).join(", ")}.`;
}

export function verdictChip(kernel) {
  const bound = TERMS.bounds[kernel.bound];
  if (!bound) return figure({ name: "Bound", value: null, missing: whyNoVerdict(kernel) });
  const sampled = kernel.method === "sampling";
  const mixed = mixedBounds(kernel);
  const chip = h(
    "span.chip",
    swatch(boundColour(kernel.bound)),
    bound.label,
    sampled && h("small", "sampled"),
    mixed && h("small", "mixed"),
  );
  return explained(chip, () => [
    h("strong", `Bound: ${bound.label}`),
    h("p", mixed || bound.about),
  ]);
}

// A finding's gain is a limit. Advice predicts its gain, which the real one may pass.
const AT_MOST = { word: "up to", how: "if this waste went entirely. The real gain is often less" };
export const PREDICTED = { word: "about", how: "from a replay on paper with this change made" };

function speedupOf(finding, what, gain) {
  const about = `An estimate for ${what}, ${gain.how}.`;
  return { name: "Speed-up", value: finding.speedup, unit: "times", about, source: "derived" };
}

export function findingList(findings, what, extra = () => null, gain = AT_MOST) {
  const item = (finding) =>
    h(
      "li",
      h(".gain", h("small", gain.word), figure(speedupOf(finding, what, gain))),
      h(
        "",
        h("p", prose(finding.message)),
        h("p.leads", finding.location && locationCode(finding.location), extra(finding)),
        h("p.evidence", [finding.id, ...finding.evidence].map(typeset).join(" · ")),
      ),
    );
  return h("ul.findings", findings.map(item));
}

export function kernelLink(kernel, target = kernel.link) {
  const link = h("a", { href: target }, breakable(kernel.label));
  explained(link, () => [h("strong", clip(kernel.name, 900)), h("p", kernelTraits(kernel))]);
  return h("span.kernel-name", link, h("small", kernelTraits(kernel)));
}

export function findingChip(finding) {
  const gain = formatValue(finding.speedup, "times");
  return explained(h("span.finding", finding.id), () => [
    h("strong", `${finding.id}, up to ${gain}`),
    h("p", finding.message),
    factList([
      ["Line", finding.location],
      ["Evidence", finding.evidence.join("; ")],
    ]),
  ]);
}

/** Of a kernel or a function: all that its row shows, and its other names. */
export function searchTextOf(one) {
  const { key, location } = one.owner ?? one;
  return (one.searchText ??= searchable(
    ...[one.label, one.short, one.name, `#${key}`, location, kernelTraits(one)],
    ...[one.bound, mixedBounds(one) && "mixed", ...one.findings.map((finding) => finding.id)],
  ));
}

export function noSuchKernel() {
  return card(
    "No such kernel",
    emptyState("This report does not hold the kernel that the link names."),
  );
}
