// Runs before the page's own scripts, and notes when things are received, drawn and clicked.
window.meters = { frames: 0, draws: {}, pressedAt: 0 };

const noteDraw = (element) => {
  const panel = element.closest(".panel").id;
  meters.draws[panel] ??= [];
  meters.draws[panel].push(performance.now());
};

window.WebSocket = class extends WebSocket {
  constructor(address) {
    super(address);
    this.addEventListener("message", () => meters.frames++);
  }
};

const { getContext } = HTMLCanvasElement.prototype;
HTMLCanvasElement.prototype.getContext = function (...given) {
  if (this.isConnected && this.closest(".ring")) noteDraw(this);
  return getContext.apply(this, given);
};

addEventListener("load", () => {
  const { react } = Plotly;
  Plotly.react = (plot, ...rest) => {
    noteDraw(plot);
    return react(plot, ...rest);
  };
});

// An event's time stamp is when the browser got it, so waiting for a busy page counts.
addEventListener("pointerdown", ({ timeStamp }) => (meters.pressedAt = timeStamp), true);

// Milliseconds from the next press until a frame has been painted with new text in the element.
meters.awaitChange = (selector, pattern) => {
  const element = document.querySelector(selector);
  const [before, armedAt] = [element.textContent, performance.now()];
  meters.latency = new Promise((resolve, reject) => {
    setTimeout(reject, 10_000, new Error(`${selector} did not change`));
    const observer = new MutationObserver(() => {
      const text = element.textContent;
      if (meters.pressedAt < armedAt || text === before || !text.match(pattern)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - meters.pressedAt)));
    });
    observer.observe(element, { childList: true });
  });
};
