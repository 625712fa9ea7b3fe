// The roofline view, with its choices and its table, and the small roofline of a kernel's page.

const MOST_POINTS = 1500;
const NO_ROOFLINE =
  "No roofline: it needs operations and bytes. Record them with warplens run --set roofline.";

function pointFigures(point) {
  const own = (name, value, unit, about, formula) => {
    const missing =
      value == null ? "no bytes moved at this level, or they or a roof were not measured" : null;
    return {
      name,
      value,
      unit,
      about,
      formula,
      missing,
      source: "derived",
      suspect: point.suspect,
      estimate: point.estimate,
    };
  };
  const flops = `flops_${point.precision}`;
  const share = point.roof_share == null ? null : 100 * point.roof_share;
  return {
    rate: {
      ...own(
        "Rate",
        point.flops_per_second,
        "flop/s",
        "Operations a second in this precision.",
        `${flops} / time`,
      ),
      error: point.error,
    },
    share: own(
      "Of its roof",
      share,
      "%",
      "How near it is to the lowest roof above it, at its own clock.",
      "100 * rate / min(peak, intensity * bandwidth)",
    ),
    intensity: (level) =>
      own(
        `${LEVELS.get(level)} intensity`,
        point.intensities[level],
        "flop/byte",
        "Operations for each byte at this level.",
        `${flops} / ${level}_bytes`,
      ),
  };
}

function roofName(point) {
  return LEVELS.get(point.roof) ?? PRECISIONS.get(point.roof);
}

function pointExplanation(point) {
  const { rate, share, intensity } = pointFigures(point);
  const levels = [...LEVELS].filter(([level]) => point.intensities[level]);
  return [
    h("strong", point.label || PRECISIONS.get(point.precision)),
    point.owner && h("p", kernelTraits(point.owner)),
    factList([
      [PRECISIONS.get(point.precision), [figureText(rate), errorText(rate)]],
      ...levels.map(([level, name]) => [name, `${figureText(intensity(level))} FLOP per byte`]),
      ["Roof", point.roof && `${figureText(share)} of the ${roofName(point)} roof`],
      ["Time", `${formatValue(100 * point.time_share, "%")} of all kernels'`],
      ["Suspect", point.suspect && sentence(point.suspect)],
      ["Estimate", point.estimate && sentence(point.estimate)],
    ]),
  ];
}

/** A roofline's points, largest first, each with its kernel as `owner`. */
function pointsOf(run, roofline) {
  const points = roofline.points.map((point) => {
    const owner = run.kernels[point.kernel];
    return { ...point, owner, label: owner.label, link: kernelHref(owner) };
  });
  return points.sort((a, b) => b.time_share - a.time_share);
}

function kernelPoints(kernel) {
  const { run } = kernel;
  run.pointsByKernel ??= new Map();
  if (!run.pointsByKernel.size) {
    for (const roofline of run.rooflines) {
      for (const point of pointsOf(run, roofline).filter((one) => !one.minor)) {
        if (!run.pointsByKernel.has(point.owner))
          run.pointsByKernel.set(point.owner, { roofline, points: [] });
        run.pointsByKernel.get(point.owner).points.push(point);
      }
    }
  }
  return run.pointsByKernel.get(kernel) ?? { points: [] };
}

function precisionsOf(points) {
  const used = new Set(points.flatMap((point) => [point.precision, point.from?.precision]));
  return [...PRECISIONS.keys()].filter((key) => used.has(key));
}

function levelsOf(points) {
  return [...LEVELS.keys()].filter((level) => points.some((point) => point.intensities[level]));
}

function keyEntry(spec, level, text) {
  const shape = svg(spec, { d: levelShape(level, 5), style: "--colour: var(--muted)" });
  return h("span", svg("svg", { viewBox: "-8 -8 16 16", width: 16, height: 16 }, shape), text);
}

function rooflineKey(points, levels) {
  return h(
    "p.key",
    levels.length > 1 && levels.map((level) => keyEntry("path.point", level, LEVELS.get(level))),
    points.some((p) => p.program) && keyEntry("path.point.program", "dram", "whole program"),
    points.some((p) => p.suspect) && keyEntry("path.point.suspect", "dram", "suspect"),
    points.some((p) => p.estimate) && keyEntry("path.point.estimate", "dram", "estimate"),
    points.some((p) => p.from) && keyEntry("path.before", "dram", "where it was before"),
  );
}

function smallRoofline(roofline, points) {
  const levels = levelsOf(points);
  if (!levels.length) return emptyState(NO_ROOFLINE);
  const unlinked = points.map((point) => ({ ...point, link: null, label: "" }));
  const chart = rooflineChart({
    roofs: roofline.roofs,
    points: unlinked,
    levels,
    precisions: precisionsOf(points),
    height: 300,
  });
  return [chart, rooflineKey(points, levels)];
}

function kernelRooflineCard(kernel) {
  const { roofline, points } = kernelPoints(kernel);
  const counted = TERMS.sections.flops.some((name) => metricOf(kernel, name).value != null);
  const nothing = counted
    ? "It is not on the roofline, since no floating-point or tensor operations were counted."
    : NO_ROOFLINE;
  return card("Roofline", points.length ? smallRoofline(roofline, points) : emptyState(nothing));
}

function pointColumns(run, levels) {
  return [
    {
      key: "name",
      title: "Kernel",
      wide: true,
      value: (p) => p.label.toLowerCase(),
      cell: (p) => (p.owner ? kernelLink(p.owner, p.link) : h("strong", p.label)),
    },
    figureColumn("time", "Time", (p) => timeShare(run, p.time_share)),
    {
      key: "precision",
      title: "Precision",
      text: true,
      value: (p) => p.precision,
      cell: (p) =>
        h("span.chip", swatch(precisionColour(p.precision)), PRECISIONS.get(p.precision)),
    },
    report.diff && figureColumn("before", "Before", (p) => p.from && pointFigures(p.from).rate),
    figureColumn("rate", report.diff ? "After" : "Rate", (p) => pointFigures(p).rate),
    ...levels.map((level) =>
      figureColumn(level, `Per ${LEVELS.get(level)} byte`, (p) => pointFigures(p).intensity(level)),
    ),
    figureColumn(
      "roof_share",
      "Of its roof",
      (p) => pointFigures(p).share,
      () => ({ colour: "var(--neutral)" }),
    ),
    { key: "roof", title: "Roof", text: true, value: (p) => p.roof, cell: roofName },
  ];
}

function rooflineView(_, parameters) {
  const run = report.runs.at(-1);
  const drawable = run.rooflines.filter((roofline) => roofline.points.length);
  if (drawable.length)
    return run.rooflines.map((roofline) => rooflineCard(run, roofline, parameters));
  return card(
    "Roofline",
    emptyState(NO_ROOFLINE),
    noteList(run.rooflines.flatMap((one) => one.notes)),
  );
}

function rooflineCard(run, roofline, parameters) {
  const title = `Roofline on ${roofline.gpu ?? "an unknown GPU"}`;
  const program = roofline.program.map((point) => ({
    ...point,
    label: "whole program",
    program: true,
  }));
  const kernels = pointsOf(run, roofline);
  const all = report.diff ? withOrigins(kernels) : [...kernels, ...program];
  const measured = levelsOf(all);
  if (!measured.length) return card(title, emptyState(NO_ROOFLINE), noteList(roofline.notes));
  const used = precisionsOf(all.filter((point) => !point.minor));
  const offered = [...PRECISIONS.keys()].filter(
    (key) => roofline.roofs[key] || precisionsOf(all).includes(key),
  );
  const state = {
    level: [...measured, "all"].includes(parameters.level) ? parameters.level : measured.at(-1),
    precisions: new Set(parameters.precisions?.split(",") ?? used),
    minor: parameters.minor === "1",
  };
  const [holder, notes] = [h(""), h("")];
  const table = dataTable(pointColumns(run, measured), [], { sort: "-time", pageRows: 20 });
  let chart;

  function draw() {
    const levels = state.level === "all" ? measured : [state.level];
    const chosen = all.filter(
      (point) => state.precisions.has(point.precision) && (state.minor || !point.minor),
    );
    const points = chosen.filter((point, i) => i < MOST_POINTS || point.program);
    const precisions = offered.filter((key) => state.precisions.has(key));
    const height = Math.max(380, Math.min(innerHeight - 300, 720));
    chart = rooflineChart({
      roofs: roofline.roofs,
      points,
      levels,
      precisions,
      height,
      zoomable: true,
    });
    const key = rooflineKey(points, levels);
    key.append(
      h("span", "Area is time. Click a point to open it, drag to pan, and Ctrl + wheel to zoom."),
    );
    put(holder, chart, key);
    table.show(chosen);
    const undrawn = chosen.length - points.length;
    put(
      notes,
      noteList([
        ...(undrawn
          ? [
              `In the table but not drawn: ${countOf(undrawn, "point")} of the kernels that take the least time.`,
            ]
          : []),
        ...(report.diff ? ["The roofs are those of the run after."] : []),
        ...roofline.notes,
        ...run.kernel_notes,
      ]),
    );
  }

  function change(changes) {
    Object.assign(state, changes);
    remember({
      level: state.level,
      precisions: [...state.precisions].join(",") || "none",
      minor: state.minor ? 1 : null,
    });
    draw();
  }

  const toggle = (content, pressed, onToggle) => {
    const onclick = (event) => {
      event.currentTarget.setAttribute("aria-pressed", (pressed = !pressed));
      onToggle(pressed);
    };
    return h("button", { type: "button", "aria-pressed": pressed, onclick }, content);
  };
  const precisionToggle = (key) =>
    toggle([swatch(precisionColour(key)), PRECISIONS.get(key)], state.precisions.has(key), (on) => {
      state.precisions[on ? "add" : "delete"](key);
      change({});
    });
  const minorToggle = explained(
    toggle("Minor work", state.minor, (minor) => change({ minor })),
    () =>
      h(
        "p",
        "Also show precisions that carry a small part of the load of their kernel's main one.",
      ),
  );
  const levelOptions = measured.map((level) => [level, LEVELS.get(level)]);
  if (measured.length > 1) levelOptions.push(["all", "All"]);
  draw();
  return card(
    title,
    h(
      ".toolbar",
      choice("Level", levelOptions, state.level, (level) => change({ level })),
      h(
        ".toggles",
        { role: "group", "aria-label": "Precisions" },
        offered.map(precisionToggle),
        all.some((p) => p.minor) && minorToggle,
      ),
      zoomButtons((factor) => chart.zoomBy(factor)),
    ),
    holder,
    notes,
    table,
  );
}

function zoomButtons(zoomBy) {
  return h(
    ".choice.zoom",
    button("+", "Zoom in", () => zoomBy(2)),
    button("−", "Zoom out", () => zoomBy(0.5)),
    button("Reset", "Reset the zoom", () => zoomBy(0)),
  );
}
