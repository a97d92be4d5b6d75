// One press, one action. The rest of a double click, a double tap or a held key reaches no control,
// unless it is the control that was pressed and that has `data-repeats`.

const CONTROLS = "button, select, input, #board, #graph";
const SOON = 500; // milliseconds
const NEAR = { mouse: 4, touch: 24 }; // pixels

let first = null; // the last click that was let through
const repeats = new WeakSet();

/** Whether a click that was let through is the second of a pair. */
export const isRepeat = (event) => repeats.has(event);

export const mayRepeat = (control) => control.matches("[data-repeats], input, select");

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onPress(event) {
  if (event.type === "click" && !event.detail) return; // from a key
  const { clientX: x, clientY: y } = event.changedTouches?.[0] ?? event;
  const isTouch = event.type === "touchstart" || event.pointerType === "touch";
  const control = event.target.closest(CONTROLS);
  const isSame = control === first?.control;
  const isClose = first && event.timeStamp - first.time < SOON
    && Math.hypot(x - first.x, y - first.y) <= NEAR[isTouch ? "touch" : "mouse"];
  // A mouse counts its own clicks, at its user's speed. Not every browser counts taps.
  const follows = event.detail > 1 || (isClose && (isTouch || !isSame));
  if (follows && control && !(isSame && mayRepeat(control))) return drop(event);
  if (event.type !== "click") return;
  if (follows) repeats.add(event);
  first = { control, x, y, time: event.timeStamp };
}

// A menu opens, and a slider moves, before there is a click.
for (const type of ["touchstart", "mousedown", "click"]) {
  addEventListener(type, onPress, { capture: true, passive: false });
}

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.matches("button[data-repeats]")) drop(event);
}, { capture: true });
