"use strict";

// Draws each figure to suit its width and the theme, and saves it as a picture.

const DARK = matchMedia("screen and (prefers-color-scheme: dark)");
const TOUCH = matchMedia("(pointer: coarse)");
const THEMES = {
  light: { paper: "#fff", ink: "#434c5e", grid: "#eaedf2", line: "#c3c9d4", heat: ["#f1f5fc", "#7fa5e8", "#1b3a85"] },
  dark: { paper: "#181d27", ink: "#c3cad8", grid: "#262d3b", line: "#465064", heat: ["#1e2738", "#3b6fd4", "#cfe0ff"] },
};
const NARROW = 480;
const SAVED_WIDTH = 1000;
// That of a chart on A4 or Letter. On other paper, the style sheet scales it to fit.
const PRINTED_WIDTH = 660;
const LETTER_WIDTH = 6.5;
const TICK_WIDTH = 30;

let isPrinting = false;

function template({ paper, ink, grid, line, heat }) {
  const axis = {
    automargin: true,
    gridcolor: grid,
    linecolor: line,
    tickcolor: line,
    zeroline: false,
    ticklabelstandoff: 5,
    title: { standoff: 10 },
  };
  return {
    data: {
      bar: [{ marker: { line: { width: 0, color: paper } } }],
      heatmap: [{ colorscale: heat.map((colour, place) => [place / 2, colour]) }],
    },
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: ink },
      paper_bgcolor: paper,
      plot_bgcolor: paper,
      margin: { l: 10, r: 10, t: 10, b: 10 },
      xaxis: { ...axis, showline: true, ticks: "outside", autotickangles: [0, -45, -90], spikethickness: 1, spikedash: "solid" },
      yaxis: axis,
      legend: { tracegroupgap: 0 },
      hoverlabel: { namelength: -1, align: "left", bgcolor: paper, bordercolor: line, font: { color: ink } },
    },
  };
}

// Names along an axis leave most of the width to the data. The hover has them whole.
function shortened(label, most) {
  const letters = label.match(/&\w+;|./gsu) ?? [];
  if (letters.length <= most) return label;
  const start = most < 30 ? 0 : Math.floor(most / 4);
  return [...letters.slice(0, start), "…", ...letters.slice(start + 1 - most)].join("");
}

function fitLabels({ xaxis, yaxis }, width) {
  if (yaxis?.ticktext) {
    const mostLetters = Math.floor((0.36 * width) / LETTER_WIDTH);
    yaxis.ticktext = yaxis.ticktext.map((label) => shortened(label, mostLetters));
  }
  // Labels that may not be tilted are thinned out.
  if (xaxis?.tickangle === 0 && xaxis.ticktext.length > 8) {
    const step = Math.ceil((TICK_WIDTH * xaxis.ticktext.length) / width);
    xaxis.ticktext = xaxis.ticktext.map((label, place) => (place % step === 0 ? label : ""));
  }
}

function laidOut(figure, width, theme) {
  const view = JSON.parse(figure.querySelector("script").textContent);
  const layout = { height: 340, ...view.layout, template: template(theme) };
  fitLabels(layout, width);
  const data = view.traces.map((trace) => (view.x ? { x: view.x, ...trace } : trace));
  for (const key of figure.querySelectorAll(".keys [aria-pressed=false]")) data[key.value].visible = false;
  for (const trace of data) {
    if (trace.type === "heatmap" && width < NARROW) trace.showscale = false;
  }
  return { data, layout };
}

async function draw(figure) {
  const plot = figure.querySelector(".plot");
  if (!plot.clientWidth || !window.Plotly) return;
  const width = isPrinting ? PRINTED_WIDTH : plot.clientWidth;
  const theme = DARK.matches && !isPrinting ? "dark" : "light";
  const { data, layout } = laidOut(figure, width, THEMES[theme]);
  // Beside a taller card a chart grows, unless its height is that of its rows.
  plot.style.minHeight = `${layout.height}px`;
  plot.style.maxHeight = `${layout.yaxis?.ticktext ? layout.height : Math.max(layout.height, 440)}px`;
  const height = isPrinting ? layout.height : plot.clientHeight;
  const looks = String([width, height, theme, data.map((trace) => trace.visible)]);
  if (plot.drawnLooks === looks) return;
  plot.drawnLooks = looks;
  // Without dragging, a swipe scrolls the page.
  const dragmode = TOUCH.matches || width < NARROW ? false : "zoom";
  // The library's own tool bar offers to upload the chart.
  const config = { displayModeBar: false, showTips: false };
  await Plotly.react(plot, data, { ...layout, width, height, dragmode, showlegend: false, uirevision: 1 }, config);
  for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

// Up to 100 letters each, broken between words, and escaped for plotly.js.
function headingLines(text) {
  const lines = text.match(/.{1,100}(?= |$)|.{100}/gsu) ?? [];
  return lines.map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;"));
}

function fileName(text) {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["chart"];
  return words.join("-").slice(-120);
}

function keepZoom(layout, shownLayout) {
  for (const axis of ["xaxis", "yaxis"]) {
    const shown = shownLayout[axis];
    if (shown?.autorange === false) layout[axis] = { ...layout[axis], range: shown.range, autorange: false };
  }
}

// A saved chart stands alone: it is light, and has its title, its subject, its note and all of its legend.
function save(figure, format) {
  const title = figure.querySelector("h3").textContent;
  const { subject, caption } = figure.closest("[data-subject]").dataset;
  const { data, layout } = laidOut(figure, SAVED_WIDTH, THEMES.light);
  keepZoom(layout, figure.querySelector(".plot").layout);
  const boldTitle = headingLines(title).map((line) => `<b>${line}</b>`);
  const note = figure.querySelector(".note")?.textContent ?? "";
  const heading = [...boldTitle, ...headingLines(`${subject} · ${caption}`), ...headingLines(note)];
  const headingHeight = 30 + 19 * heading.length;
  const legendLines = layout.showlegend ? data.flatMap((trace) => trace.name?.split("<br>") ?? []) : [];
  layout.title = { text: heading.join("<br>"), font: { size: 14 }, x: 0.015, y: 1, yanchor: "top", pad: { t: 26 } };
  layout.margin = { ...layout.margin, t: headingHeight };
  return Plotly.downloadImage(
    { data, layout },
    {
      format,
      filename: fileName(`${title} ${subject}`),
      width: SAVED_WIDTH,
      height: headingHeight + Math.max(layout.height, 100 + 20 * legendLines.length),
      scale: format === "png" ? 3 : 1,
    },
  );
}

// This also draws a chart when its section is unfolded.
const widths = new ResizeObserver(() => requestAnimationFrame(drawAll));

function prepareChart(figure) {
  for (const button of figure.querySelectorAll("figcaption button")) {
    button.addEventListener("click", () => save(figure, button.value));
  }
  for (const key of figure.querySelectorAll(".keys button")) {
    key.addEventListener("click", () => {
      key.ariaPressed = key.ariaPressed === "true" ? "false" : "true";
      draw(figure);
    });
  }
  widths.observe(figure.querySelector(".plot"));
}

function releaseChart(figure) {
  const plot = figure.querySelector(".plot");
  widths.unobserve(plot);
  window.Plotly?.purge(plot);
}

function drawAll() {
  return Promise.all([...document.querySelectorAll("figure")].map(draw));
}

DARK.addEventListener("change", drawAll);

// A browser lays out the paper without running scripts, so the charts must be ready before.
function setPrinting({ type }) {
  isPrinting = type === "beforeprint";
  drawAll();
}

addEventListener("beforeprint", setPrinting);
addEventListener("afterprint", setPrinting);
