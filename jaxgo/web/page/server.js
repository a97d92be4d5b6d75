// Questions to the server.

async function post(route, body, type, signal) {
  // Off loopback, the printed address carries a key after its "#".
  const headers = { "Content-Type": type, "X-Jaxgo-Key": location.hash.slice(1) || "none" };
  let response;
  try {
    response = await fetch(`api/${route}`, { method: "POST", headers, body, signal });
  } catch {
    throw new Error("the server does not answer. Is jaxgo serve still running?");
  }
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.detail ?? "the server failed; its terminal says why");
}

const postJson = (route, question, signal) =>
  post(route, JSON.stringify(question), "application/json", signal);

export const ask = async (route, question = {}, signal = undefined) =>
  (await postJson(route, question, signal)).json();

export const readFile = async (file, index) =>
  (await post(`open?game=${index}`, file, "application/octet-stream")).json();

export const writeFile = async (nodes) => (await postJson("save", { nodes })).blob();
