// Questions to the server.

const AGAIN = 1000; // milliseconds between tries at a server that is away

/** The server has stopped, is too busy, or wants its new key. The same question may do later. */
export class Away extends Error {}

async function post(route, body, type, signal) {
  // Off loopback, the printed address carries a key after its "#". A new one comes with no reload.
  const headers = { "Content-Type": type, "X-Jaxgo-Key": location.hash.slice(1) || "none" };
  let response, content;
  try {
    response = await fetch(`api/${route}`, { method: "POST", headers, body, signal });
    content = await response.text();
  } catch {
    throw new Away("the server does not answer. Is jaxgo serve still running?");
  }
  if (response.ok) return content;
  const isOurs = response.headers.get("content-type") === "application/json";
  const cause = isOurs ? JSON.parse(content).detail : "the server failed; its terminal says why";
  throw new ([403, 503].includes(response.status) ? Away : Error)(cause);
}

export const ask = async (route, question = {}, signal = undefined) =>
  JSON.parse(await post(route, JSON.stringify(question), "application/json", signal));

/** Asks for as long as the server is away, and tells `onAway` why. */
export async function insist(route, onAway) {
  for (;;) {
    try {
      return await ask(route);
    } catch (error) {
      if (!(error instanceof Away)) throw error;
      onAway(error.message);
      await new Promise((resolve) => setTimeout(resolve, AGAIN));
    }
  }
}

/** One game of a file; by default, the first that opens. */
export const readFile = async (file, index) =>
  JSON.parse(await post(index === undefined ? "open" : `open?game=${index}`, file, "application/octet-stream"));

export const writeFile = async (record) =>
  new Blob([await post("save", record, "application/json")], { type: "application/x-go-sgf" });

/** Runs one task at a time: its `kind`, `subject`, `detail`, `ask(signal)` and `take(answer)`. */
export class Runner {
  task = null;
  error = null; // The task then stays, so that it is not asked again and again.
  #abort = null;

  constructor(onChange) {
    this.onChange = onChange;
  }

  get hasGivenUp() {
    return Boolean(this.error) && !(this.error instanceof Away);
  }

  want(task) {
    const now = this.task;
    if (task && now && ["kind", "subject", "detail"].every((key) => task[key] === now[key])) return;
    this.drop();
    this.task = task;
    if (task) this.#run(task, (this.#abort = new AbortController()).signal);
  }

  drop() {
    this.#abort?.abort();
    this.task = this.error = null;
  }

  async #run(task, signal) {
    if (signal.aborted) return;
    try {
      const answer = await task.ask(signal);
      if (signal.aborted) return;
      task.take(answer);
      this.task = this.error = null;
    } catch (error) {
      if (signal.aborted) return;
      this.error = error;
      if (error instanceof Away) setTimeout(() => this.#run(task, signal), AGAIN);
    }
    this.onChange();
  }
}
