"use strict";
const byId = (id) => document.getElementById(id);

function setUpTable() {
  const table = document.querySelector("#points table");
  const headings = [...table.tHead.rows[0].cells];
  const order = (cell) => {
    const number = Number(cell.dataset.order ?? cell.textContent.replaceAll(",", ""));
    return Number.isNaN(number) ? cell.textContent : number;
  };
  // Numbers come before text, and empty cells last in either direction.
  const compare = (a, b, sign) => {
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    const [x, y] = [order(a), order(b)];
    if (typeof x !== typeof y) return typeof x === "number" ? -sign : sign;
    return sign * (typeof x === "number" ? x - y : x.localeCompare(y, "en"));
  };
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...table.tBodies[0].rows];
    table.tBodies[0].append(...rows.sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
  }));
  byId("more").addEventListener("change", (event) => table.classList.toggle("all", event.target.checked));
}

function setUpDetail() {
  const show = () => document.querySelectorAll("#detail .pair").forEach((group, index) => {
    group.hidden = index !== byId("place").selectedIndex;
  });
  byId("place").addEventListener("change", show);
  show();
}

// Draws one layer's marks, with `centre` in the middle of the canvas and `side` units across it.
function paint(canvas, layer, marks, centre, side) {
  const pen = canvas.getContext("2d");
  const scale = canvas.width / side;
  const place = (point) => point.map((value, axis) => (value - centre[axis]) * scale + canvas.width / 2);
  const circle = (point, radius) => {
    pen.beginPath();
    pen.arc(...place(point), radius, 0, 2 * Math.PI);
  };
  pen.strokeStyle = `rgb(${layer.colour})`;
  pen.fillStyle = `rgba(${layer.colour},${layer.fill_opacity})`;
  pen.lineWidth = layer.line_width;
  for (const [point, radius] of marks.circles) {
    circle(point, radius * scale);
    pen.fill();
    pen.stroke();
  }
  for (const path of marks.paths) {
    pen.beginPath();
    path.forEach((point) => pen.lineTo(...place(point)));
    pen.fill();
    pen.stroke();
  }
  pen.fillStyle = pen.strokeStyle;
  for (const point of marks.dots) {
    circle(point, layer.dot_radius);
    pen.fill();
  }
}

function keyEntry(layer) {
  const [entry, sample] = [document.createElement("li"), document.createElement("canvas")];
  sample.width = sample.height = 40;
  paint(sample, layer, { circles: layer.line_width ? [[[0, 0], 17]] : [], paths: [], dots: [[0, 0]] }, [0, 0], 40);
  entry.append(sample, layer.label);
  return entry;
}

function setUpWorld(worlds) {
  const FRAME_MS = 250;
  const [scene, play, scrub] = ["scene", "play", "scrub"].map(byId);
  const figures = document.querySelectorAll("#world figure");
  const picture = () => worlds[scene.selectedIndex].picture;
  let timer = null;

  const draw = () => {
    const { side, close_up_side, layers, frames, overview_title, close_up_title } = picture();
    const frame = frames[scrub.value];
    const views = [[overview_title, [side / 2, side / 2], side], [close_up_title, frame.centre, close_up_side]];
    views.forEach(([title, centre, across], index) => {
      const [caption, canvas] = figures[index].children;
      caption.textContent = title;
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      layers.forEach((layer, depth) => paint(canvas, layer, frame.marks[depth], centre, across));
    });
    byId("clock").value = `${(frame.seconds - frames[0].seconds).toFixed(1)} s`;
  };
  const advance = () => {
    scrub.value = (Number(scrub.value) + 1) % picture().frames.length;
    draw();
  };
  const setPlaying = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(advance, FRAME_MS) : null;
    play.textContent = playing ? "Pause" : "Play";
  };
  const open = () => {
    setPlaying(false);
    scrub.max = picture().frames.length - 1;
    byId("player").hidden = picture().frames.length < 2;
    byId("key").replaceChildren(...picture().layers.map(keyEntry).reverse());
    draw();
  };
  scene.addEventListener("change", open);
  play.addEventListener("click", () => setPlaying(timer === null));
  scrub.addEventListener("input", () => {
    setPlaying(false);
    draw();
  });
  open();
}

setUpTable();
if (byId("detail")) setUpDetail();
if (byId("world")) setUpWorld(JSON.parse(byId("worlds").textContent));
