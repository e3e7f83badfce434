"use strict";

/**
 * @typedef {[number, number]} Xy
 * @typedef {{ dots: Xy[], circles: [Xy, number][], paths: Xy[][] }} Marks
 * @typedef {{ label: string, colour: number[], fill_opacity: number, line_width: number, dot_radius: number, sample: Marks }} Layer
 * @typedef {{ seconds: number, centre: Xy, marks: Marks[] }} Frame
 * @typedef {{ side: number, close_up_side: number, layers: Layer[], frames: Frame[], overview_title: string, close_up_title: string }} Picture
 */

/** @type {<Kind extends Element>(selector: string, kind: new () => Kind) => Kind[]} */
const all = (selector, kind) => [...document.querySelectorAll(selector)].flatMap((it) => (it instanceof kind ? [it] : []));
/** @type {<Kind extends Element>(selector: string, kind: new () => Kind) => Kind} */
const one = (selector, kind) => all(selector, kind)[0];

/** @param {HTMLTableElement} table */
function setUpSorting(table) {
  const headings = [...table.rows[0].cells];
  /** @param {HTMLElement} cell */
  const order = (cell) => {
    const number = Number(cell.dataset.order ?? cell.textContent.replaceAll(",", ""));
    return Number.isNaN(number) ? cell.textContent.replace(/(\d),(?=\d)/g, "$1") : number;
  };
  /**
   * Numbers come before text, and empty cells last in either direction.
   * @type {(a: HTMLElement, b: HTMLElement, sign: number) => number}
   */
  const compare = (a, b, sign) => {
    if (!a.textContent || !b.textContent) return Number(!a.textContent) - Number(!b.textContent);
    const [x, y] = [order(a), order(b)];
    if (typeof x === "number") return typeof y === "number" ? sign * (x - y) : -sign;
    return typeof y === "number" ? sign : sign * x.localeCompare(y, "en", { numeric: true });
  };
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...table.tBodies[0].rows];
    table.tBodies[0].append(...rows.sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
  }));
}

/** @param {HTMLTableElement} table */
function setUpColumns(table) {
  const [more, frame] = [one("#more", HTMLInputElement), one(".scroll", HTMLElement)];
  more.addEventListener("change", () => table.classList.toggle("all", more.checked));
  const sizes = new ResizeObserver(() => {
    one("#sideways", HTMLElement).hidden = frame.scrollWidth <= frame.clientWidth;
    frame.style.scrollPaddingLeft = `${table.rows[0].cells[0].offsetWidth}px`;
  });
  // A browser takes a heading beneath the rows' labels to be in view.
  table.addEventListener("focusin", () => {
    table.querySelector(":focus-visible")?.closest("th")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  [table, frame].forEach((it) => sizes.observe(it));
}

/**
 * Paper does not scroll, so it gets the shown columns as several tables, each with the rows' labels.
 * @param {HTMLTableElement} table
 */
function setUpPrinting(table) {
  const COLUMNS_ON_PAPER = 5;
  const [printed, settings] = [one("#printed", HTMLElement), one("details", HTMLDetailsElement)];
  let wasOpen = settings.open;
  addEventListener("beforeprint", () => {
    const shown = [...table.rows[0].cells].slice(1).filter((it) => table.matches(".all") || !it.matches(".more"));
    printed.replaceChildren();
    while (shown.length > 0) {
      const kept = [0, ...shown.splice(0, COLUMNS_ON_PAPER).map((it) => it.cellIndex)];
      const part = printed.appendChild(document.importNode(table, true));
      for (const row of part.rows) row.replaceChildren(...kept.map((column) => row.cells[column]));
      // Chromium leaves buttons out of the headings that it repeats on each page.
      for (const button of part.querySelectorAll("button")) button.replaceWith(...button.childNodes);
    }
    [wasOpen, settings.open] = [settings.open, true];
  });
  addEventListener("afterprint", () => {
    printed.replaceChildren();
    settings.open = wasOpen;
  });
}

/** @param {HTMLSelectElement} place */
function setUpDetail(place) {
  place.addEventListener("change", () => all("#detail .pair", HTMLElement).forEach((group, index) => {
    group.hidden = index !== place.selectedIndex;
  }));
}

/**
 * Draws the layers' marks, with `centre` in the middle of the canvas and `side` units across it.
 * @type {(canvas: HTMLCanvasElement, layers: Layer[], marks: Marks[], centre: Xy, side: number) => void}
 */
function paint(canvas, layers, marks, centre, side) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const scale = canvas.width / side;
  /** @type {(point: Xy) => Xy} */
  const place = ([x, y]) => [(x - centre[0]) * scale + canvas.width / 2, (y - centre[1]) * scale + canvas.width / 2];
  /** @type {(point: Xy, radius: number) => void} */
  const circle = (point, radius) => {
    pen.beginPath();
    pen.arc(...place(point), radius, 0, 2 * Math.PI);
  };
  // Its own ground keeps it legible whatever colours a browser forces on the page.
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  layers.forEach((layer, depth) => {
    pen.strokeStyle = `rgb(${layer.colour})`;
    pen.fillStyle = `rgba(${layer.colour},${layer.fill_opacity})`;
    pen.lineWidth = layer.line_width;
    for (const [point, radius] of marks[depth].circles) {
      circle(point, radius * scale);
      pen.fill();
      pen.stroke();
    }
    for (const path of marks[depth].paths) {
      pen.beginPath();
      path.forEach((point) => pen.lineTo(...place(point)));
      pen.fill();
      pen.stroke();
    }
    pen.fillStyle = pen.strokeStyle;
    for (const point of marks[depth].dots) {
      circle(point, layer.dot_radius);
      pen.fill();
    }
  });
}

/** @param {Layer} layer */
function keyEntry(layer) {
  const [entry, sample] = [document.createElement("li"), document.createElement("canvas")];
  sample.width = sample.height = 40;
  paint(sample, [layer], [layer.sample], [0, 0], 40);
  entry.append(sample, layer.label);
  return entry;
}

/** @param {{ picture: Picture }[]} worlds */
function setUpWorld(worlds) {
  const FRAME_MS = 250;
  const [scene, play] = [one("#scene", HTMLSelectElement), one("#play", HTMLElement)];
  const scrub = one("#scrub", HTMLInputElement);
  const [captions, canvases] = [all("#world figcaption", HTMLElement), all("#world figure canvas", HTMLCanvasElement)];
  const picture = () => worlds[scene.selectedIndex].picture;
  let timer = 0;

  const draw = () => {
    const { side, close_up_side, layers, frames, overview_title, close_up_title } = picture();
    const frame = frames[scrub.valueAsNumber];
    [captions[0].textContent, captions[1].textContent] = [overview_title, close_up_title];
    paint(canvases[0], layers, frame.marks, [side / 2, side / 2], side);
    paint(canvases[1], layers, frame.marks, frame.centre, close_up_side);
    one("#clock", HTMLOutputElement).value = `${(frame.seconds - frames[0].seconds).toFixed(1)} s`;
  };
  const advance = () => {
    scrub.valueAsNumber = (scrub.valueAsNumber + 1) % picture().frames.length;
    draw();
  };
  /** @param {boolean} playing */
  const setPlaying = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(advance, FRAME_MS) : 0;
    play.textContent = playing ? "Pause" : "Play";
  };
  const open = () => {
    setPlaying(false);
    scrub.max = String(picture().frames.length - 1);
    one("#player", HTMLElement).hidden = picture().frames.length < 2;
    one("#key", HTMLElement).replaceChildren(...picture().layers.map(keyEntry).reverse());
    draw();
  };
  scene.addEventListener("change", open);
  play.addEventListener("click", () => setPlaying(timer === 0));
  scrub.addEventListener("input", () => {
    setPlaying(false);
    draw();
  });
  open();
}

[setUpSorting, setUpColumns, setUpPrinting].forEach((setUp) => setUp(one("#points table", HTMLTableElement)));
all("#place", HTMLSelectElement).forEach(setUpDetail);
if (one("#world", HTMLElement)) setUpWorld(JSON.parse(one("#worlds", HTMLElement).textContent));
