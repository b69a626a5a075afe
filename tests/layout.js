// What is wrong with the layout of the open page, as a list of sentences. test_layout.py runs it.
async ({ tablesMayScroll }) => {
  const SLACK = 2; // pixels: widths are rounded, and italic letters overhang
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  document.body.getBoundingClientRect(); // A layout makes the browser ask for the fonts.
  await document.fonts.ready;

  const found = new Set();
  const quote = (element) => {
    const text = element.alt ?? (element.querySelector("annotation") ?? element).textContent;
    return `"${text.trim().replace(/\s+/g, " ").slice(0, 70)}"`;
  };
  const KINDS = { "pre": "code", ".katex": "equation", "table": "table", "img": "image" };
  const name = (element) => {
    const selectors = Object.keys(KINDS);
    const subject = element.closest(selectors.join()) ?? element.querySelector(selectors.join());
    const kind = KINDS[selectors.find((each) => subject?.matches(each))];
    return `${kind ?? "text"} ${quote(subject ?? element)}`;
  };

  const page = document.documentElement;
  const content = document.querySelector("main") ?? document.body;
  const isBoxed = ({ parentElement: parent }) =>
    parent !== content && (getComputedStyle(parent).overflowX !== "visible" || isBoxed(parent));

  if (page.scrollWidth > page.clientWidth) {
    const spills = (each) => each.getBoundingClientRect().left + each.scrollWidth > page.clientWidth;
    const last = [...content.querySelectorAll("*")].findLast((each) => spills(each) && !isBoxed(each));
    const excess = page.scrollWidth - page.clientWidth;
    found.add(`the page is ${excess} px wider than the window${last ? `: see ${name(last)}` : ""}`);
  }

  for (const element of [content, ...content.querySelectorAll("*")]) {
    // KaTeX draws with boxes that it clips on purpose, so only the whole equation is measured.
    if (element.parentElement.closest(".katex, svg") || element.clientWidth < 2) continue;
    const wide = element.scrollWidth - element.clientWidth;
    const tall = element.scrollHeight - element.clientHeight;
    if (wide <= SLACK && tall <= SLACK) continue;
    const style = getComputedStyle(element);
    if (wide > SLACK && style.overflowX !== "visible") {
      // Shadows that move with the content are what shows that a box scrolls.
      const scrolls = ["auto", "scroll"].includes(style.overflowX);
      const showsIt = style.backgroundImage !== "none" && /local/.test(style.backgroundAttachment);
      if (!(tablesMayScroll && element.matches("table") && scrolls && showsIt)) {
        found.add(`${name(element)} is clipped by ${wide} px`);
      }
    }
    if (tall > SLACK && style.overflowY !== "visible") {
      found.add(`${name(element)} has ${tall} px hidden below its box`);
    }
  }

  // What spills from the column without widening the page lies under the margin, or off the left.
  const column = content === document.body ? page : content;
  const { left, right } = column.getBoundingClientRect();
  for (const element of content.querySelectorAll("table, pre, img, .katex-html > *")) {
    const box = element.getBoundingClientRect();
    const beyond = Math.round(Math.max(left - box.left, box.right - right));
    if (box.width && beyond > SLACK && !isBoxed(element)) {
      found.add(`${name(element)} sticks out by ${beyond} px`);
    }
  }

  for (const maths of content.querySelectorAll(".math")) {
    if (!maths.querySelector(".katex") || maths.querySelector(".katex-error")) {
      found.add(`equation ${quote(maths)} is not typeset`);
    }
  }
  [...document.images].forEach((image, number) => {
    const file = image.src.startsWith("data:") ? "" : ` (${image.src.split("/").pop()})`;
    if (!image.alt.trim()) found.add(`image ${number + 1}${file} has no alt text`);
  });
  return [...found];
}
