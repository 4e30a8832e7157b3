// Draws each <canvas data-chart> with Chart.js, from the JSON in its data-values attribute.
// In this file, a "dataset" is a Chart.js data series.

import { formatCount, formatPercent } from "./formatting.js";

const PERIOD_MILLISECONDS = { hour: 3_600_000, day: 86_400_000 };
const ACCURACY_TICK_STEPS = [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1];
// Accuracy at lower coverage has high variance. Scaling the axis to it would flatten the curve.
const MIN_COVERAGE_FOR_AXIS_RANGE = 0.15;

const rootStyle = getComputedStyle(document.documentElement);
const getColor = (name) => rootStyle.getPropertyValue(`--${name}`);

// Formatting

const formatCompactCount = new Intl.NumberFormat("en", { notation: "compact" }).format;
const formatAccuracy = ({ accuracy, accuracy_interval: [lower, upper] }) =>
  `${formatPercent(accuracy)} right (${formatPercent(lower)} to ${formatPercent(upper)})`;

// Axes

const buildAxis = (title, options = {}, tickOptions = {}) => ({
  type: "linear",
  title: { display: Boolean(title), text: title },
  offset: false,
  border: { display: false },
  grid: { color: getColor("gridline"), drawTicks: false, offset: false },
  ticks: { padding: 8, maxTicksLimit: 6, maxRotation: 0, ...tickOptions },
  ...options,
});

const buildPercentAxis = (title, min, tickOptions = {}) =>
  buildAxis(title, { min, max: 1 }, { callback: formatPercent, ...tickOptions });

// The axis runs to 100% from a multiple of the tick step below the lowest of `accuracies`.
function buildAccuracyAxis(title, accuracies) {
  const range = Math.max(1 - Math.min(...accuracies), 0.002) * 1.08;
  const stepSize = ACCURACY_TICK_STEPS.find((step) => range <= 6 * step) ?? 0.2;
  const min = Math.max(0, 1 - stepSize * Math.ceil(range / stepSize));
  return buildPercentAxis(title, Number(min.toFixed(4)), { stepSize, maxTicksLimit: 8 });
}

const getAccuraciesForAxisRange = (curve) =>
  curve
    .filter((point) => point.coverage >= MIN_COVERAGE_FOR_AXIS_RANGE)
    .map((point) => point.accuracy);

// Returns the axis, and `history` with `x` (periods since the Unix epoch) and `label` added.
function buildTimeline({ period: unit, history }) {
  const periodMilliseconds = PERIOD_MILLISECONDS[unit];
  const dateFormat = {
    timeZone: "UTC",
    day: "numeric",
    month: "short",
    ...(unit === "hour" && { hour: "2-digit", minute: "2-digit" }),
  };
  const formatTime = (x) => new Date(x * periodMilliseconds).toLocaleString("en-GB", dateFormat);
  const periods = history.map((period) => {
    const x = Date.parse(period.start) / periodMilliseconds;
    return { ...period, x, label: formatTime(x) };
  });
  const lastX = periods.at(-1).x;
  const timeAxis = buildAxis(
    "",
    { min: Math.min(periods[0].x, lastX - 6) - 0.7, max: lastX + 0.7, grid: { display: false } },
    { callback: formatTime, precision: 0, includeBounds: false, autoSkipPadding: 24 },
  );
  return { periods, timeAxis };
}

// Datasets. A point may have a `tooltip` of [title, body]; the pointer ignores those without one.

const buildLine = (points, colorName, options = {}) => ({
  data: points,
  yAxisID: "y",
  showLine: true,
  clip: { top: 2, right: 2, bottom: 0, left: 0 },
  borderColor: getColor(colorName),
  backgroundColor: getColor(colorName),
  borderWidth: 2,
  pointRadius: 0,
  ...options,
});

const buildScatter = (points, colorName, options = {}) =>
  buildLine(points, colorName, { showLine: false, pointRadius: 4, clip: false, ...options });

const buildReferenceLine = (start, end, colorName) =>
  buildLine([start, end], colorName, { borderWidth: 1.25, borderDash: [5, 4] });

const buildTargetLine = (y, minX = 0, maxX = 1) =>
  buildReferenceLine({ x: minX, y }, { x: maxX, y }, "text");

const buildIdentityLine = () => buildReferenceLine({ x: 0, y: 0 }, { x: 1, y: 1 }, "border-strong");

// All of the error bars form one line, which NaN values break into vertical segments.
function buildErrorBars(points, colorName) {
  const vertices = points.flatMap(({ x, interval }) => [...interval, NaN].map((y) => ({ x, y })));
  return buildLine(vertices, colorName);
}

function buildAccuracyLine(curve, colorName, options) {
  const points = curve.map((point) => ({
    x: point.coverage,
    y: point.accuracy,
    tooltip: [`Acting on ${formatPercent(point.coverage)}`, formatAccuracy(point)],
  }));
  return buildLine(points, colorName, options);
}

// Charts. Each builder returns the `datasets` and `scales` of a Chart.js configuration.

// If `isPartial`, the curve spans only the labelled range, so the threshold has no position on it.
function buildCoverageCurveChart({ curve, threshold, isPartial, hasTargetLine }) {
  const [lowerBounds, upperBounds] = [0, 1].map((index) =>
    curve.map((point) => ({ x: point.coverage, y: point.accuracy_interval[index] })),
  );
  const { accuracy: y, target_accuracy: target } = threshold;
  const x = isPartial ? null : threshold.coverage;
  const description = `Acts on ${formatPercent(x)}, ${formatPercent(y)} right`;
  // Coverage is null if no threshold meets the target.
  const operatingPoints = x === null ? [] : [{ x, y, tooltip: ["Operating point", description] }];
  const dropLinePoints = x === null ? [] : [y, 0].map((height) => ({ x, y: height }));
  return {
    datasets: [
      buildScatter(operatingPoints, "text", {
        pointRadius: 7,
        pointHoverRadius: 8,
        borderColor: getColor("surface"),
      }),
      buildLine(dropLinePoints, "text", { borderWidth: 1 }),
      ...(hasTargetLine ? [buildTargetLine(target)] : []),
      buildAccuracyLine(curve, "accent"),
      buildLine(lowerBounds, "accent-fill", { borderWidth: 0, fill: "+1" }),
      buildLine(upperBounds, "accent-fill", { borderWidth: 0 }),
    ],
    scales: {
      x: buildPercentAxis(
        isPartial ? "Share of the labelled range" : "Coverage: the share of answers acted on",
        0,
      ),
      y: buildAccuracyAxis("Accuracy of the actions", [
        target,
        y ?? 1,
        lowerBounds.at(-1).y,
        ...getAccuraciesForAxisRange(curve),
      ]),
    },
  };
}

function buildComparisonChart({ before, after, target }) {
  const accuracies = getAccuraciesForAxisRange([...before, ...after]);
  return {
    datasets: [
      buildAccuracyLine(after, "accent"),
      buildAccuracyLine(before, "raw", { borderDash: [10, 3] }),
      ...(target ? [buildTargetLine(target)] : []),
    ],
    scales: {
      x: buildPercentAxis("Coverage", 0),
      y: buildAccuracyAxis("Accuracy of the actions", [target ?? 1, ...accuracies]),
    },
  };
}

// A reliability diagram, stacked above a histogram of the bin counts.
function buildReliabilityChart({ series, bins }) {
  const colorName = series === "raw" ? "raw" : "accent";
  const points = bins
    .filter((bin) => bin.count)
    .map((bin) => ({
      bin,
      x: bin.mean_confidence,
      y: bin.accuracy,
      interval: bin.accuracy_interval,
      tooltip: [
        `${formatCount(bin.count, "answer")} at about ${formatPercent(bin.mean_confidence)}`,
        formatAccuracy(bin),
      ],
    }));
  const histogram = points.map(({ bin, tooltip }) => ({
    x: (bin.lower + bin.upper) / 2,
    y: bin.count,
    tooltip,
  }));
  const maxCount = Math.max(...bins.map((bin) => bin.count));
  const stackOptions = { stack: "panels", position: "left" };
  return {
    datasets: [
      buildScatter(points, colorName, {
        pointRadius: points.map(({ bin }) => 2 + 3 * (bin.count / maxCount) ** 0.3),
      }),
      buildErrorBars(points, `${colorName}-soft`),
      buildIdentityLine(),
      {
        type: "bar",
        data: histogram,
        yAxisID: "answers",
        backgroundColor: getColor(`${colorName}-soft`),
        minBarLength: 2,
        maxBarThickness: 12,
      },
    ],
    scales: {
      x: buildPercentAxis("Confidence", 0, { stepSize: 0.25 }),
      answers: buildAxis(
        "Answers",
        {
          ...stackOptions,
          stackWeight: 1,
          min: 0,
          max: 1.8 * maxCount,
          grid: { display: false },
          afterBuildTicks: (scale) => (scale.ticks = [{ value: 0 }, { value: maxCount }]),
        },
        { callback: formatCompactCount, autoSkip: false },
      ),
      y: {
        ...buildPercentAxis("Accuracy", 0, { stepSize: 0.25 }),
        ...stackOptions,
        stackWeight: 3.5,
      },
    },
  };
}

function buildCalibrationCurveChart(segments) {
  const buildPoints = (yField) =>
    segments.map((segment) => {
      const { answers, accuracy, raw_mean: rawMean, calibrated_mean: calibratedMean } = segment;
      const tooltip = [
        `${formatCount(answers, "answer")} at about ${rawMean.toFixed(3)}`,
        `Calibrated to ${calibratedMean.toFixed(3)}, ${formatPercent(accuracy)} right`,
      ];
      return { x: rawMean, y: segment[yField], tooltip };
    });
  const maxCount = Math.max(...segments.map((segment) => segment.answers));
  const radiusScale = segments.length > 15 ? 2 : 6;
  const radii = segments.map((segment) => 2 + radiusScale * Math.sqrt(segment.answers / maxCount));
  const minValue = Math.min(
    0.9,
    ...segments.flatMap((segment) => [segment.raw_mean, segment.calibrated_mean, segment.accuracy]),
  );
  const range = { min: Math.floor(5 * minValue) / 5, max: 1 };
  return {
    datasets: [
      buildLine(buildPoints("calibrated_mean"), "accent", {
        pointRadius: segments.length > 1 ? 0 : 3,
      }),
      buildScatter(buildPoints("accuracy"), "text-muted", {
        pointRadius: radii,
        pointHoverRadius: radii,
        backgroundColor: "transparent",
        borderWidth: 1.25,
      }),
      buildIdentityLine(),
    ],
    scales: {
      x: buildAxis("Raw confidence", range),
      y: buildAxis("Calibrated confidence, and accuracy", range),
    },
  };
}

function buildVolumeChart(values) {
  const { periods, timeAxis } = buildTimeline(values);
  const buildTooltip = ({ label, acted, decisions, coverage }) => [
    label,
    `${formatCount(acted)} of ${formatCount(decisions)} acted on: ${formatPercent(coverage)}`,
  ];
  const buildBars = (colorName, getCount) => ({
    type: "bar",
    data: periods.map((period) => ({
      x: period.x,
      y: getCount(period),
      tooltip: buildTooltip(period),
    })),
    backgroundColor: getColor(colorName),
    maxBarThickness: 24,
  });
  return {
    datasets: [
      buildBars("accent", (period) => period.acted),
      buildBars("accent-fill", (period) => period.decisions - period.acted),
    ],
    scales: {
      x: { ...timeAxis, stacked: true },
      y: buildAxis("Decisions", { stacked: true }, { callback: formatCompactCount, precision: 0 }),
    },
  };
}

function buildAuditedAccuracyChart({ target, ...values }) {
  const { periods, timeAxis } = buildTimeline(values);
  const points = periods
    .filter((period) => period.accuracy !== null)
    .map((period) => ({
      x: period.x,
      y: period.accuracy,
      interval: period.accuracy_interval,
      tooltip: [period.label, formatAccuracy(period)],
    }));
  // A wide interval extends the axis by at most 0.1 below its point.
  const lowerBounds = points.map((point) => Math.max(point.interval[0], point.y - 0.1));
  return {
    datasets: [
      buildScatter(points, "accent"),
      ...(target ? [buildTargetLine(target, timeAxis.min, timeAxis.max)] : []),
      buildErrorBars(points, "accent-soft"),
    ],
    scales: { x: timeAxis, y: buildAccuracyAxis("Accuracy", [target ?? 1, ...lowerBounds]) },
  };
}

// `forecast` is absent once the queue is done.
function buildCertifiedCoverageChart({ history, labelled, coverage, forecast }) {
  const buildPoint = ({ labelled: x, coverage: y }, description = "certified") => ({
    x,
    y,
    tooltip: [formatCount(x, "label"), `${formatPercent(y)} ${description}`],
  });
  const current = buildPoint({ labelled, coverage });
  const steps = [{ x: 0, y: 0 }, ...history.map((point) => buildPoint(point)), current];
  return {
    datasets: [
      buildScatter([current], "accent"),
      buildLine(steps, "accent", { stepped: true, clip: false }),
      ...(forecast ? [buildReferenceLine(current, buildPoint(forecast, "forecast"), "text")] : []),
    ],
    scales: {
      x: buildAxis("Labels", { min: 0, suggestedMax: 100 }, { precision: 0 }),
      y: buildPercentAxis("Coverage", 0),
    },
  };
}

const CHART_BUILDERS = {
  "audited-accuracy": buildAuditedAccuracyChart,
  "calibration-curve": buildCalibrationCurveChart,
  "certified-coverage": buildCertifiedCoverageChart,
  comparison: buildComparisonChart,
  "coverage-curve": buildCoverageCurveChart,
  reliability: buildReliabilityChart,
  volume: buildVolumeChart,
};

// Drawing

// A Chart.js interaction mode. Returns an array of at most one item.
function findNearestTooltipPoint(chart, pointer) {
  const computeDistance = ({ element }) => Math.hypot(element.x - pointer.x, element.y - pointer.y);
  return chart.data.datasets
    .flatMap(({ data }, datasetIndex) =>
      chart
        .getDatasetMeta(datasetIndex)
        .data.map((element, index) => ({ element, datasetIndex, index }))
        .filter(({ index }) => data[index].tooltip),
    )
    .sort((a, b) => computeDistance(a) - computeDistance(b))
    .slice(0, 1);
}

export function drawChart(canvas) {
  const buildChart = CHART_BUILDERS[canvas.dataset.chart];
  const { datasets, scales } = buildChart(JSON.parse(canvas.dataset.values));
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, { type: "scatter", data: { datasets }, options: { scales } });
}

// Charts below the viewport are drawn after the next frame, so they do not delay the first paint.
function drawAllCharts() {
  Chart.defaults.color = getColor("text-muted");
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    if (canvas.getBoundingClientRect().top < innerHeight) drawChart(canvas);
    else requestAnimationFrame(() => setTimeout(drawChart, 0, canvas));
  }
}

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
Chart.defaults.font.family = rootStyle.fontFamily;
Chart.defaults.layout.padding = { top: 8, right: 4 };
Chart.defaults.plugins.legend.display = false;
Chart.Interaction.modes.nearestTooltipPoint = findNearestTooltipPoint;
Chart.overrides.scatter.interaction = { mode: "nearestTooltipPoint" };
Object.assign(Chart.defaults.plugins.tooltip, { displayColors: false, padding: 10 });
Object.assign(Chart.defaults.plugins.tooltip.callbacks, {
  title: ([item]) => item?.raw.tooltip[0],
  label: (item) => item.raw.tooltip[1],
});

drawAllCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAllCharts);
