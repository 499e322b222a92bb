// Draws each `Chart` of charts.py with uPlot, once it is in the layout and again when that changes.
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const seriesColour = (index) => `--series-${index % 4}`;

function formatted(value, isShare) {
  if (isShare) return `${(100 * value).toFixed(1)}%`;
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : `${+value.toPrecision(4)}`;
}

function tickLabel(value, isShare) {
  if (isShare) return `${+(100 * value).toPrecision(4)}%`;
  if (value && Math.abs(value) < 1e-3) return (+value.toPrecision(3)).toExponential();
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
}

// The axis includes 0, and a share's reaches 100%, so that a flat and noisy curve looks flat.
function yRange(chart) {
  const values = chart.series.flatMap((s) => [...s.y, ...s.raw, ...s.low, ...s.high]);
  const [low, high] = [Math.min(0, ...values), Math.max(chart.is_share ? 1 : 0, ...values)];
  if (chart.is_share || low === high) return [low, high || 1];
  const margin = (high - low) / 20;
  return [low && low - margin, high && high + margin];
}

// uPlot wants one column of x, and for each line a column with a gap where it has no point.
function columnsOf(chart, xs) {
  const columns = [xs], series = [{}], bands = [];
  chart.series.forEach((own, index) => {
    const colour = themed(seriesColour(index));
    const places = new Map(own.x.map((x, at) => [x, at]));
    const line = (values, style) => {
      columns.push(xs.map((x) => values[places.get(x)] ?? null));
      return series.push({ spanGaps: true, points: { show: false }, ...style }) - 1;
    };
    if (own.low.length && !chart.has_error_bars) {
      const edge = { stroke: "transparent", width: 1 };
      bands.push({ series: [line(own.high, edge), line(own.low, edge)], fill: `${colour}30` });
    }
    if (own.raw.length) line(own.raw, { stroke: `${colour}55`, width: 1 });
    const points = { show: own.x.length < 20 || chart.has_error_bars, size: 7, fill: colour };
    // Nothing was measured between two scores, so the line that joins them is dashed.
    const dash = chart.has_error_bars ? [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] : [];
    line(own.y, { stroke: colour, width: dash.length ? 1.5 : 2, dash, points, isMain: true });
  });
  return { columns, series, bands };
}

function drawErrorBars(plot, chart) {
  const { ctx } = plot, cap = 4 * uPlot.pxRatio;
  ctx.save();
  ctx.lineWidth = 1.5 * uPlot.pxRatio;
  chart.series.forEach((own, index) => {
    ctx.strokeStyle = themed(seriesColour(index));
    ctx.beginPath();
    own.x.forEach((step, at) => {
      if (own.low[at] === null) return;
      const x = plot.valToPos(step, "x", true);
      const ends = [own.low[at], own.high[at]].map((end) => plot.valToPos(end, "y", true));
      ctx.moveTo(x, ends[0]);
      ctx.lineTo(x, ends[1]);
      for (const y of ends) {
        ctx.moveTo(x - cap, y);
        ctx.lineTo(x + cap, y);
      }
    });
    ctx.stroke();
  });
  ctx.restore();
}

function showValues(tooltip, plot, chart) {
  const x = plot.data[0][plot.cursor.idx];
  tooltip.hidden = x === undefined;
  if (tooltip.hidden) return;
  tooltip.replaceChildren();
  add(tooltip, "small", "", chart.x_names[x] ?? `step ${x}`);
  const shown = (value) => formatted(value, chart.is_share);
  for (const own of chart.series) {
    const at = own.x.indexOf(x), name = own.label ? `${own.label}: ` : "";
    if (at < 0) continue;
    add(add(tooltip, "div"), "b", "", name + shown(own.raw[at] ?? own.y[at]));
    const low = own.low[at] ?? null;
    const interval = low === null ? "" : `${shown(low)} to ${shown(own.high[at])}`;
    if (own.raw.length) add(tooltip, "small", "", `average ${shown(own.y[at])}${interval && ` (${interval})`}`);
    else if (interval) add(tooltip, "small", "", `95% interval ${interval}`);
    if (own.notes[at]) add(tooltip, "small", "", own.notes[at]);
  }
  const isOnLeft = plot.valToPos(x, "x") < plot.over.clientWidth / 2;
  tooltip.style.left = isOnLeft ? "auto" : `${plot.over.offsetLeft + 4}px`;
  tooltip.style.right = isOnLeft ? "0" : "auto";
}

function drawChart(box, chart) {
  box.plot?.destroy();
  box.replaceChildren();
  const xs = [...new Set(chart.series.flatMap((own) => own.x))].sort((a, b) => a - b);
  const { columns, series, bands } = columnsOf(chart, xs);
  const tooltip = add(box, "div", "tooltip"), names = chart.x_names;
  tooltip.hidden = true;
  const rule = { stroke: themed("--rule"), width: 1 }, font = "12px system-ui, sans-serif";
  const axis = { stroke: themed("--muted"), font, grid: rule, ticks: { ...rule, size: 4 } };
  const wholeSteps = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
  const last = xs.at(-1) || 1, margin = names.length ? 0.4 : chart.has_error_bars ? last / 40 : 0;
  const options = {
    width: box.clientWidth,
    height: box.clientHeight,
    padding: [12, 14, 0, 0],
    series,
    bands,
    legend: { show: false },
    cursor: {
      y: false,
      drag: { x: false, y: false },
      points: { size: (_, index) => (series[index].isMain ? 10 : 0), width: 0 },
    },
    scales: { x: { time: false, range: [-margin, last + margin] }, y: { range: yRange(chart) } },
    axes: [
      {
        ...axis, size: 24, label: chart.x_label, labelSize: 18, labelFont: font, incrs: wholeSteps,
        space: names.length ? 7 * Math.max(...names.map((name) => name.length)) : 45,
        values: (_, ticks) => ticks.map((x) => names[x] ?? tickLabel(x || 0, false)),
      },
      { ...axis, size: 48, space: 32, values: (_, ticks) => ticks.map((y) => tickLabel(y, chart.is_share)) },
    ],
    hooks: {
      draw: chart.has_error_bars ? [(plot) => drawErrorBars(plot, chart)] : [],
      setCursor: [(plot) => showValues(tooltip, plot, chart)],
    },
  };
  box.plot = new uPlot(options, columns, box);
}

function moveCursor(plot, event) {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key], xs = plot.data[0];
  if (!by) return;
  event.preventDefault();
  const at = Math.max(0, Math.min(xs.length - 1, (plot.cursor.idx ?? -1) + by));
  plot.setCursor({ left: plot.valToPos(xs[at], "x"), top: 1 });
}

for (const figure of document.querySelectorAll(".chart")) {
  const chart = data.charts[figure.dataset.index], box = figure.querySelector(".canvas");
  const isFolded = () => figure.closest("details")?.open === false;
  const draw = () => box.clientWidth && !isFolded() && drawChart(box, chart);
  new ResizeObserver(() => box.plot?.width === box.clientWidth || draw()).observe(box);
  figure.closest("details")?.addEventListener("toggle", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  box.onkeydown = (event) => moveCursor(box.plot, event);
  box.onblur = () => box.plot.setCursor({ left: -10, top: -10 });
  if (chart.series[0].label) {
    const keys = figure.insertBefore(add(figure, "div", "keys"), box);
    chart.series.forEach((own, index) => {
      const key = add(keys, "span", "key");
      add(key, "i").style.background = `var(${seriesColour(index)})`;
      key.append(own.label);
    });
  }
}
