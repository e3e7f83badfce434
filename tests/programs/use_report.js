// Appended to a report.html: uses the page as a reader would, and leaves what it saw in its body.
(async () => {
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const set = (control, property, value, event) => {
    control[property] = value;
    control.dispatchEvent(new Event(event));
  };
  const sortedBy = (name) => {
    const heading = all("th").find((it) => it.textContent === name);
    heading.firstChild.click();
    return all("tbody tr").map((row) => row.cells[heading.cellIndex].textContent);
  };
  const picture = () => one("#world canvas").toDataURL();
  const shownDetail = () => all("#detail .pair").flatMap((it, index) => (it.offsetHeight ? [index] : []));

  const seen = { name: one("h1").textContent, rising: sortedBy("peers"), falling: sortedBy("peers") };
  seen.uplinks = sortedBy("network.uplink");

  seen.details = [shownDetail()];
  set(one("#place"), "selectedIndex", 0, "change");
  seen.details.push(shownDetail());

  const first = picture();
  one("#play").click();
  await wait(600);
  one("#play").click();
  const paused = picture();
  await wait(600);
  seen.playing = { frame: Number(one("#scrub").value), moved: paused !== first, stopped: picture() === paused };
  set(one("#scrub"), "value", 0, "input");
  seen.scrubbed_back = picture() === first;

  seen.overflows = document.documentElement.scrollWidth > window.innerWidth;
  seen.requests = performance.getEntriesByType("resource").map((entry) => entry.name);
  document.body.textContent = btoa(JSON.stringify(seen));
})();
