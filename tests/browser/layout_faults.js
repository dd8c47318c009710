// What makes the page hard to use at this width.
() => {
  const faults = new Set();
  const report = (fault, element) => faults.add(`${fault}: ${element.outerHTML.replace(/\s+/g, " ").slice(0, 140)}`);
  // A grid of data or of code may be as wide as it likes, and a canvas is panned.
  const WIDE = ".grid-scroll, .table-responsive, .results, .sheet, .inline-group, .graph-view, .ace_editor, textarea, select, input";
  const UNSEEN = ".visually-hidden, .skip-link, .topbar-label, [hidden]";
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest(UNSEEN);
  const isInWide = (element) => element.parentElement.closest(WIDE);
  const root = document.documentElement;

  function isCutOff(box, element) {
    for (let outer = element; outer !== document.body; outer = outer.parentElement) {
      const style = getComputedStyle(outer);
      if (style.overflowX === "visible" || style.display === "inline") continue;
      const { left, right } = outer.getBoundingClientRect();
      if (style.textOverflow === "ellipsis") return right - left < Math.min(box.width, 24);
      if (box.left < left - 1 || box.right > right + 1) return true;
    }
    return box.left < -1 || box.right > root.clientWidth + 1;
  }

  function checkControls(scope) {
    for (const control of scope.querySelectorAll("a[href], button, input, select, textarea, summary")) {
      if (!isShown(control) || isInWide(control)) continue;
      const box = control.getBoundingClientRect();
      if (isCutOff(box, control.parentElement)) report("out of reach", control);
      const takesText = control.matches("select, textarea, input:not([type=checkbox], [type=radio])");
      if (takesText && box.width < 48) report("too narrow to fill in", control);
    }
  }

  if (root.scrollWidth > root.clientWidth) faults.add(`the page is ${root.scrollWidth} px wide`);
  for (const element of document.body.querySelectorAll("*")) {
    const scrolls = element.scrollWidth > element.clientWidth + 1 && /auto|scroll/.test(getComputedStyle(element).overflowX);
    if (scrolls && !element.closest(WIDE)) report("scrolls sideways", element);
  }
  checkControls(document);
  for (const menu of document.querySelectorAll("details.menu:not([open])")) {
    menu.open = true;
    checkControls(menu);
    menu.open = false;
  }

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    const { parentElement: element, data } = texts.currentNode;
    if (!data.trim() || !isShown(element) || element.closest(".ace_editor, select, textarea")) continue;
    range.selectNodeContents(texts.currentNode);
    const box = range.getBoundingClientRect();
    const lines = new Set([...range.getClientRects()].map(({ top }) => top)).size;
    if (lines > Math.max(data.trim().split(/[\s-]+/).length, 1) && box.width < 90) report("broken letter by letter", element);
    // Spaces at the end of a kept line hang outside it.
    const hangs = getComputedStyle(element).whiteSpace === "pre-wrap";
    if (box.width && !hangs && !element.closest(WIDE) && isCutOff(box, element)) report("cut off", element);
  }
  return [...faults];
}
